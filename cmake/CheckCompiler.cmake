# An older compiler would fail minutes into the build: GCC 11 lacks __builtin_shufflevector, and
# Clang 15 the parenthesised initialisation of aggregates.
set(losskit_oldest_GNU 12)
set(losskit_oldest_Clang 16)
set(losskit_oldest_AppleClang 16)
set(losskit_oldest "${losskit_oldest_${CMAKE_CXX_COMPILER_ID}}")
if(losskit_oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS losskit_oldest)
  message(FATAL_ERROR
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}, but losskit "
    "needs version ${losskit_oldest} or later. Name a newer compiler in CXX, as in CXX=g++-12, and "
    "start from an empty build folder.")
endif()
