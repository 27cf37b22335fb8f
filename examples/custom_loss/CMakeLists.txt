cmake_minimum_required(VERSION 3.25)
project(custom_loss LANGUAGES CXX)
find_package(losskit REQUIRED)

add_library(mine SHARED)  # for torch.ops.load_library
losskit_add_losses(mine soft_cap.h)

add_executable(custom_loss main.cpp)
target_link_libraries(custom_loss PRIVATE mine losskit::losskit)
