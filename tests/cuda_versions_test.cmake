# Run with cmake -P, in a folder that it may write to.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/CudaVersions.cmake")

function(expect release runtime pattern)
  set(nvcc "${CMAKE_CURRENT_BINARY_DIR}/mock/nvcc")
  file(WRITE "${nvcc}" "#!/bin/sh\necho 'Cuda compilation tools, release ${release}, V${release}.88'\n")
  file(CHMOD "${nvcc}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  file(WRITE "${nvcc}.so" "libc10.so\n${runtime}\nlibc.so.6\n")
  losskit_compare_cuda_versions(problem "${nvcc}" "${nvcc}.so")
  if(NOT problem MATCHES "${pattern}")
    message(SEND_ERROR "nvcc ${release} with ${runtime} gives '${problem}'")
  endif()
endfunction()

expect(13.1 libcudart.so.13 "^$")
expect(12.4 libcudart-9335f6a2.so.12 "^$")  # as LibTorch's archives name it
expect(12.8 libcudart.so.13 "is of CUDA 12, and torch was built with CUDA 13")
expect(13.0 libcudart-9335f6a2.so.12 "is of CUDA 13, and torch was built with CUDA 12")
