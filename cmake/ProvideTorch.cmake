# Settles which LibTorch the build uses: the parent project's, the one that is named, the one that
# is installed, or else a pinned one from PyPI.
#
# Sets LOSSKIT_TORCH_VERSION, losskit_torch_root and, if a Python imports that same torch,
# losskit_python.
include(${CMAKE_CURRENT_LIST_DIR}/LosskitTorch.cmake)

set(losskit_oldest_torch 2.11)
set(losskit_pinned_torch 2.14.1)

set(LOSSKIT_TORCH_ROOT "" CACHE PATH "The LibTorch to use: a folder with include/ and lib/")
if(DEFINED ENV{XDG_CACHE_HOME})
  set(losskit_user_cache "$ENV{XDG_CACHE_HOME}")
else()
  set(losskit_user_cache "$ENV{HOME}/.cache")
endif()
set(LOSSKIT_CACHE_DIR "${losskit_user_cache}/losskit" CACHE PATH "Where downloads are kept")

# Sets `result` to the folder of the torch that `python` imports, or to "".
function(losskit_torch_of_python result python)
  execute_process(
    COMMAND "${python}" ${ARGN} -c
            "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# Sets `result` to the Python of a cached virtual environment with the pinned torch.
function(losskit_download_torch result)
  set(environment "${LOSSKIT_CACHE_DIR}/torch-${losskit_pinned_torch}")
  file(LOCK "${environment}.lock" GUARD FUNCTION)
  if(NOT EXISTS "${environment}/complete")
    if(NOT Python3_EXECUTABLE)
      message(FATAL_ERROR "Found neither LibTorch nor Python. Set LOSSKIT_TORCH_ROOT.")
    endif()
    message(STATUS "losskit: installing torch ${losskit_pinned_torch} into ${environment}")
    execute_process(COMMAND "${Python3_EXECUTABLE}" -m venv --clear "${environment}"
                    COMMAND_ERROR_IS_FATAL ANY)
    execute_process(
      COMMAND "${environment}/bin/python" -m pip install torch==${losskit_pinned_torch} numpy
      COMMAND_ERROR_IS_FATAL ANY)
    file(TOUCH "${environment}/complete")
  endif()
  set(${result} "${environment}/bin/python" PARENT_SCOPE)
endfunction()

set(Python3_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python3 QUIET COMPONENTS Interpreter)
set(losskit_python "${Python3_EXECUTABLE}")
losskit_torch_of_python(losskit_python_torch "${losskit_python}")
if(SKBUILD AND NOT losskit_python_torch)
  # pip's build isolation hides the installed torch through PYTHONPATH.
  losskit_torch_of_python(losskit_python_torch "${losskit_python}" -E)
endif()

if(TARGET torch)
  set(losskit_torch_root "${TORCH_INSTALL_PREFIX}")
elseif(SKBUILD)
  # A wheel is for its Python's torch, whatever other LibTorch is on the search paths.
  set(losskit_torch_root "")
  foreach(root IN ITEMS "${LOSSKIT_TORCH_ROOT}" "$ENV{LOSSKIT_TORCH_ROOT}" "${losskit_python_torch}"
                        "${losskit_python_torch}/../../../..")  # conda's prefix
    if(root AND NOT losskit_torch_root AND EXISTS "${root}/include/ATen/ATen.h")
      get_filename_component(losskit_torch_root "${root}" ABSOLUTE)
    endif()
  endforeach()
  if(NOT losskit_torch_root)
    message(FATAL_ERROR "Install torch before losskit: ${losskit_python} -m pip install torch")
  endif()
else()
  losskit_locate_torch(losskit_torch_root "${losskit_python_torch}" "$ENV{CONDA_PREFIX}")
  if(NOT losskit_torch_root AND NOT PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "Call find_package(Torch) before adding losskit, or set LOSSKIT_TORCH_ROOT.")
  elseif(NOT losskit_torch_root)
    losskit_download_torch(losskit_python)
    losskit_torch_of_python(losskit_python_torch "${losskit_python}")
    set(losskit_torch_root "${losskit_python_torch}")
  endif()
endif()

losskit_import_torch("${losskit_torch_root}")
if(NOT LOSSKIT_TORCH_VERSION VERSION_GREATER_EQUAL losskit_oldest_torch)
  message(FATAL_ERROR "losskit needs torch ${losskit_oldest_torch} or later, but the one in "
                      "${losskit_torch_root} is ${LOSSKIT_TORCH_VERSION}. Set LOSSKIT_TORCH_ROOT.")
endif()
message(STATUS "losskit: using torch ${LOSSKIT_TORCH_VERSION} in ${losskit_torch_root}")

# In a conda environment, Python's torch lies within the prefix that holds the libraries.
cmake_path(IS_PREFIX losskit_torch_root "${losskit_python_torch}" losskit_python_matches)
if(NOT losskit_python_matches)
  set(losskit_python "")
endif()

set(LOSSKIT_PYTHON "${losskit_python}" CACHE INTERNAL "For scripts")
set(LOSSKIT_TORCH_FOUND_IN "${losskit_torch_root}" CACHE INTERNAL "For scripts")
