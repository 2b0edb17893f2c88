cmake_minimum_required(VERSION 3.22)
project(chat LANGUAGES C)

find_package(puna 0.1 REQUIRED)
add_executable(chat chat.c)
target_link_libraries(chat PRIVATE puna::puna)
