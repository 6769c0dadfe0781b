ingot_library(ingot_frontend USES ingot_compiler)
target_link_libraries(ingot_frontend PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(ingot_frontend SYSTEM PRIVATE "${INGOT_PROTOZERO_INCLUDE_DIR}")
