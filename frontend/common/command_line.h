// Spells what a message suggests so that it can be pasted into a shell.
#pragma once

#include "compiler/support/message.h"

namespace ingot {

std::string shell_word(const std::string& text);
std::string as_flag(const Setting& setting);  // "--dim n=8"

}  // namespace ingot
