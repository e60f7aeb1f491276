tercel_test(formats SOURCES weights_test.cpp LIBRARIES tercel_formats)
