add_library(tercel_test_support STATIC graphs.cpp random_graph.cpp)
target_include_directories(tercel_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tercel_test_support PUBLIC tercel_engine)
