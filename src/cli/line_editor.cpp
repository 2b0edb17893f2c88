#include "cli/line_editor.h"

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <new>

#include "base/signals.h"
#include "base/terminal.h"

namespace puna::cli {
namespace {

constexpr int remembered_lines = 1000;

EditLine* open_editor() {
  // libedit decodes keys by the locale, and models read UTF-8 whatever the user's locale is.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  return el_init("puna", stdin, stderr, stderr);
}

char* current_prompt(EditLine* editor) {
  // By now libedit has set its handler, which passes SIGINT on to another thread. The read could then end before the
  // flag is set, and so look like the end of the input.
  InterruptScope::reclaim();
  void* prompt = nullptr;
  el_get(editor, EL_CLIENTDATA, &prompt);
  return static_cast<std::string*>(prompt)->data();
}

/// Takes everything up to the terminal's end-of-paste mark as text, so that a pasted newline sends nothing.
unsigned char insert_paste(EditLine* editor, wint_t /*key*/) {
  constexpr std::wstring_view end_mark = L"\033[201~";
  std::wstring text;
  for (wchar_t character = 0; !text.ends_with(end_mark); text += character) {
    if (el_wgetc(editor, &character) != 1) return CC_ERROR;
  }
  text.resize(text.size() - end_mark.size());
  std::ranges::replace(text, L'\r', L'\n');
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

unsigned char interrupt(EditLine* /*editor*/, wint_t /*key*/) {
  std::raise(SIGINT);
  return CC_EOF;
}

}  // namespace

LineEditor::LineEditor(bool with_editing)
    : history_(history_init(), history_end),
      editor_(open_editor(), el_end),
      marks_pastes_(with_editing && is_terminal(StandardStream::input) && understands_escapes(StandardStream::error)) {
  if (!history_ || !editor_) throw std::bad_alloc();
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, remembered_lines);
  history(history_.get(), &event, H_SETUNIQUE, 1);

  EditLine* editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, &prompt_);
  el_set(editor, EL_PROMPT, current_prompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_SIGNAL, 1);
  el_wset(editor, EL_ADDFN, L"insert-paste", L"Insert pasted text", insert_paste);
  el_set(editor, EL_BIND, "\033[200~", "insert-paste", nullptr);
  // As a signal, a Ctrl-C that came just before the editor began to read would not end that read. A key waits.
  // The first setting holds when libedit copies the terminal's own, and the second when it does not.
  el_set(editor, EL_SETTY, "-d", "-intr", "intr=", nullptr);
  el_wset(editor, EL_ADDFN, L"interrupt", L"Drop the line", interrupt);
  el_set(editor, EL_BIND, "^C", "interrupt", nullptr);
  el_set(editor, EL_BIND, "\033[3~", "ed-delete-next-char", nullptr);
  el_set(editor, EL_BIND, "\033[1;5C", "em-next-word", nullptr);
  el_set(editor, EL_BIND, "\033[1;5D", "ed-prev-word", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_source(editor, nullptr);
  if (!with_editing) el_set(editor, EL_EDITMODE, 0);
}

LineEditor::Outcome LineEditor::read(std::string_view prompt, std::string& line) {
  prompt_ = prompt;
  const InterruptScope scope;
  if (marks_pastes_) std::fputs("\033[?2004h", stderr);
  int count = 0;
  const char* typed = el_gets(editor_.get(), &count);
  if (marks_pastes_) std::fputs("\033[?2004l", stderr);
  if (scope.interrupted() || typed == nullptr) {
    if (is_terminal(StandardStream::input)) std::fputc('\n', stderr);
    return scope.interrupted() ? Outcome::interrupted : Outcome::ended;
  }
  line = typed;
  while (line.ends_with('\n') || line.ends_with('\r')) line.pop_back();
  HistEvent event;
  if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
  return Outcome::line;
}

}  // namespace puna::cli
