/* cc chat.c $(pkg-config --cflags --libs puna) -o chat
 * ./chat HuggingFaceTB/SmolLM2-135M-Instruct "Name three rivers." */
#include <puna.h>
#include <stdio.h>
#include <stdlib.h>

static void check(puna_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", puna_error_message(error));
  puna_error_free(error);
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 3) {
    fputs("usage: chat MODEL QUESTION\n", stderr);
    return 2;
  }
  puna_model* model;
  check(puna_model_load(arguments[1], NULL, &model));

  puna_conversation* conversation;
  check(puna_conversation_new(&conversation));
  check(puna_conversation_add_message(conversation, "user", arguments[2], PUNA_TERMINATED));

  puna_options* options;
  check(puna_options_new(&options));
  check(puna_options_add(options, "temperature", "0"));
  check(puna_options_add(options, "max-tokens", "100"));

  puna_stream* stream;
  check(puna_chat(model, conversation, options, &stream));
  const puna_event* event;
  do {
    check(puna_stream_next(stream, -1, &event));
    if (event->kind == PUNA_EVENT_PIECE) fwrite(event->text, 1, event->text_size, stdout);
    fflush(stdout);
  } while (event->kind != PUNA_EVENT_END);
  putchar('\n');

  puna_stream_free(stream);
  puna_options_free(options);
  puna_conversation_free(conversation);
  puna_model_free(model);
  return 0;
}
