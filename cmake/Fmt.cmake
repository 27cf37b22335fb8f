# Defines losskit_fmt: fmt, header-only and private. Most builds of LibTorch bring a copy, which
# would hide any other, since their headers come first.
add_library(losskit_fmt INTERFACE)
target_link_libraries(losskit_fmt INTERFACE losskit::torch)
target_compile_definitions(losskit_fmt INTERFACE FMT_HEADER_ONLY)

get_target_property(torch_includes losskit::torch INTERFACE_INCLUDE_DIRECTORIES)
find_path(LOSSKIT_FMT_INCLUDE fmt/format.h HINTS ${torch_includes})
if(NOT LOSSKIT_FMT_INCLUDE)
  message(FATAL_ERROR "losskit needs the headers of fmt, and this LibTorch has none. Install fmt 10 "
                      "or later, or set LOSSKIT_FMT_INCLUDE to the folder that holds fmt/format.h.")
endif()
target_include_directories(losskit_fmt SYSTEM INTERFACE "${LOSSKIT_FMT_INCLUDE}")
