// Arrays in files: NumPy's .npy and .npz, ONNX's TensorProto (.pb) and .safetensors. Where the layout allows, an array
// that is read is a view of the mapped file. A damaged file gives an Error.
#pragma once

#include <map>
#include <optional>

#include "compiler/ir/array.h"
#include "frontend/common/files.h"

namespace ingot {

struct NamedArray {
  std::string name;
  Array array;
};

bool is_array_file(const std::string& path);    // By its extension.
bool is_archive_file(const std::string& path);  // One that names its arrays: .npz or .safetensors.
std::vector<std::string> array_names(const std::string& archive_path);

// Reads a file of any of the formats, by its extension. `name` picks an array from an archive, and may be left out if
// that holds only one. `expected` is for parse_npy.
Array read_array(const std::string& path, const std::string& name = {}, std::optional<DType> expected = {});
// Writes a file of any of the formats but .npz, by its extension. A .npy file has no place for `name`.
void write_array(const std::string& path, const Array& array, const std::string& name = {});

// Little-endian, row-major elements as an array, without copying. Throws an Error unless the byte count is right.
Array array_from_bytes(DType dtype, const Ints& shape, const Bytes& bytes);
Array array_from_texts(const Ints& shape, const std::vector<std::string>& texts);  // The same for their count.
std::string_view bytes_of(const Array& array);

// NumPy has no bf16, so it is stored as two raw bytes ("<V2"), as the ml_dtypes package does.
// The storage types are all one raw byte ("|V1"), which is read as `expected` and refused without it.
Array parse_npy(const Bytes& file, std::optional<DType> expected = {});
void write_npy(std::ostream& stream, const Array& array);

std::vector<std::string> parse_npz_names(const Bytes& file);  // In the file's order.
Array parse_npz(const Bytes& file, const std::string& name, std::optional<DType> expected = {});

// The whole of the file that a TensorProto's external data names by `location`.
using ExternalData = std::function<Bytes(const std::string& location)>;
// Maps each such file once, from the folder that holds `model_path`, and tells `on_file` of it. A location that leads
// out of that folder is refused.
ExternalData external_data_beside(const std::string& model_path,
                                  std::function<void(const std::string& path)> on_file = {});

NamedArray parse_tensor_proto(const Bytes& message, const ExternalData& external = {});
void write_tensor_proto(std::ostream& stream, const NamedArray& tensor);
DType dtype_from_onnx(std::int64_t data_type);  // Throws an Error, naming the type, if Ingot does not have it.
std::int32_t dtype_to_onnx(DType dtype);

std::vector<NamedArray> parse_safetensors(const Bytes& file);  // Sorted by name.
std::vector<NamedArray> read_safetensors(const std::string& path);
using Metadata = std::map<std::string, std::string>;
void write_safetensors(std::ostream& stream, const std::vector<NamedArray>& arrays, const Metadata& metadata = {});
void write_safetensors(const std::string& path, const std::vector<NamedArray>& arrays, const Metadata& metadata = {});

Metadata parse_safetensors_metadata(const Bytes& file);
// Throws an Error if a byte of the data belongs to two arrays or to none.
void require_whole_safetensors(const Bytes& file);

// The parts of such a file, for writing it by other means.
struct SafetensorsLayout {
  std::string header;              // All that comes before the data.
  std::vector<std::size_t> order;  // Of the arrays' data.
};
SafetensorsLayout lay_out_safetensors(const std::vector<NamedArray>& arrays, const Metadata& metadata = {});
Array safetensors_data(const Array& array);   // Its bytes are those of the file.
DType safetensors_dtype(const Array& array);  // A wider one, where the format lacks the array's own.
std::string_view safetensors_name_of(DType dtype);
bool is_safetensors_name(const std::string& name);
Array with_dtype(const Array& array, DType dtype);  // Converts each element as a real.

}  // namespace ingot
