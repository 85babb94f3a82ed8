cmake_minimum_required(VERSION 3.18)
project(feedline_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -DFEEDLINE_SANITIZE -fsanitize=fuzzer-no-link ${sanitizers})
add_link_options(-fsanitize=fuzzer ${sanitizers})

set(parsers buffer crc32c delimited delimited_values example_decoder example_encoder example_survey
    feature_column frames key_table parquet_footer)
list(TRANSFORM parsers REPLACE ".+" "../native/\\0.cpp")
add_library(parsers STATIC ${parsers})
target_include_directories(parsers PUBLIC ../native)

foreach(target frames examples lists csv texts parquet_footer)
  add_executable(${target} ${target}.cpp)
  target_link_libraries(${target} parsers)
endforeach()
