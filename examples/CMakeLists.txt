find_package(PkgConfig REQUIRED)
pkg_check_modules(pictures REQUIRED IMPORTED_TARGET libexif stb)

add_executable(example_resnet50 resnet50.cc photograph.cc)
set_target_properties(example_resnet50 PROPERTIES OUTPUT_NAME resnet50)
target_link_libraries(example_resnet50 PRIVATE weft::weft weft_dep_json PkgConfig::pictures)

add_executable(example_run_model run_model.c)
set_target_properties(example_run_model PROPERTIES OUTPUT_NAME run_model)
target_link_libraries(example_run_model PRIVATE weft::weft)

add_executable(example_generate generate.c)
set_target_properties(example_generate PROPERTIES OUTPUT_NAME generate)
target_link_libraries(example_generate PRIVATE weft::weft)
