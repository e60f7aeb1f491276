find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

tercel_library(media
  SOURCES baseline.cpp frames.cpp image.cpp jpeg.cpp opencv.cpp orientation.cpp png.cpp sources.cpp video_file.cpp
  PUBLIC tercel_base
  PRIVATE tercel_engine JPEG::JPEG PNG::PNG ${EXIF_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# Debian ships OpenCV's CMake package only with all of OpenCV, so look for the parts that the module needs.
find_path(OPENCV_INCLUDE_DIR opencv2/dnn.hpp PATH_SUFFIXES opencv4)
foreach(part core dnn imgcodecs imgproc videoio)
  find_library(OPENCV_${part}_LIBRARY opencv_${part})
  list(APPEND opencv_libraries ${OPENCV_${part}_LIBRARY})
endforeach()
find_package(PkgConfig REQUIRED)
pkg_check_modules(video IMPORTED_TARGET libavcodec libavformat libavutil libswscale gstreamer-1.0)
if("${OPENCV_INCLUDE_DIR};${opencv_libraries}" MATCHES NOTFOUND OR NOT video_FOUND)
  message(STATUS "OpenCV, FFmpeg or GStreamer was not found: no video, cameras, drawing or baseline")
  return()
endif()

add_library(tercel_opencv_libraries INTERFACE)
target_include_directories(tercel_opencv_libraries SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})
target_link_libraries(tercel_opencv_libraries INTERFACE ${opencv_libraries})

add_library(tercel_opencv MODULE
  opencv/draw.cpp opencv/ffmpeg_reader.cpp opencv/ffmpeg_writer.cpp opencv/gstreamer.cpp opencv/module.cpp opencv/network.cpp)
target_link_libraries(tercel_opencv PRIVATE tercel_base tercel_opencv_libraries PkgConfig::video)
set_target_properties(tercel_opencv PROPERTIES CXX_VISIBILITY_PRESET hidden)
