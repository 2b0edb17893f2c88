#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace puna {

enum class StandardStream : uint8_t { input = 0, output = 1, error = 2 };

bool is_terminal(StandardStream stream);
/// In characters; 80 where the stream is not a terminal.
size_t terminal_width(StandardStream stream);
/// A terminal that is more than a printer.
bool understands_escapes(StandardStream stream);

/// Opens the null device for any standard stream that the caller closed, so that no file takes its number.
void open_standard_streams();
/// Whether bytes are waiting on standard input now.
bool has_unread_input();

/// Writes a result to standard output at once. Fails when it cannot be written.
void write_output(std::string_view text);
/// Whether the reader of standard output has gone, as `head` does when it has enough.
bool output_is_closed();

/// Untrusted UTF-8 that cannot drive a terminal: newlines and tabs stay, carriage returns go, and other control
/// characters become visible symbols.
std::string without_controls(std::string_view text);

}  // namespace puna
