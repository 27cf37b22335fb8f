cmake_minimum_required(VERSION 3.25)
project(losskit VERSION 0.3.0 LANGUAGES CXX)

option(LOSSKIT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LOSSKIT_BUILD_TESTS "Build the tests" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/LosskitLosses.cmake)
include(cmake/ProvideTorch.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(src/python)
endif()

if(LOSSKIT_BUILD_EXAMPLES OR LOSSKIT_BUILD_TESTS)
  add_subdirectory(examples)
endif()
if(LOSSKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
