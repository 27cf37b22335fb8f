# A project of your own that uses losskit, installed or as a subdirectory:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where losskit is installed>
#   cmake -S . -B build -DLOSSKIT_SOURCE=<a checkout of losskit>
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(LOSSKIT_SOURCE)
  add_subdirectory("${LOSSKIT_SOURCE}" losskit)
else()
  find_package(losskit REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE losskit::losskit)
