/* libpuna runs language, embedding, vision and speech models. This header is C99, and is the reference.
 *
 * Errors. A function that can fail returns NULL on success, or an error that the caller frees. After a failure, a
 * handle that it was to give is NULL. A NULL where none is allowed is such an error.
 *
 * Ownership. Every argument is copied or read before the call returns. Each handle has one free function, which takes
 * NULL too. Handles may be freed in any order: a model stays loaded until its last stream and sequence are freed.
 *
 * Threads. Any number of threads may use a model at once, and their work is batched. They may share whatever is
 * passed as const. Any other handle is for one thread at a time, except in puna_stream_cancel. No handle may be freed
 * while a call uses it. A model has threads of its own, so it is of no use in the child of a fork. The library
 * installs no signal handler. Free every stream before the process exits, so that no work is left running.
 *
 * Text is UTF-8. Where a text has a size, that is in bytes, or is PUNA_TERMINATED.
 *
 * Growth. Later versions add functions, options, properties, constants, and fields at the end of puna_event, and
 * change nothing else. Skip an event of an unknown kind, and take an unknown error code for PUNA_ERROR_FAILED. */
#ifndef PUNA_H
#define PUNA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define PUNA_API __attribute__((visibility("default")))
#else
#define PUNA_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* As a size: the text ends at its first NUL. */
#define PUNA_TERMINATED SIZE_MAX

typedef int32_t puna_token;
typedef struct puna_error puna_error;
typedef struct puna_options puna_options;
typedef struct puna_model puna_model;
typedef struct puna_stream puna_stream;
typedef struct puna_conversation puna_conversation;
typedef struct puna_sequence puna_sequence;

/* Such as "0.1.0". It is never freed. */
PUNA_API const char* puna_version(void);

/* ---- Errors ---- */

enum {
  PUNA_ERROR_FAILED = 1,   /* a model's file, the network or a device */
  PUNA_ERROR_ARGUMENT = 2, /* an argument or an option is wrong, or asks for what the model cannot do */
  PUNA_ERROR_CONTEXT = 3,  /* the input is longer than the context; nothing is cut off unasked */
  PUNA_ERROR_MEMORY = 4    /* an allocation failed */
};

/* 0 for NULL. */
PUNA_API int32_t puna_error_code(const puna_error* error);
/* It lives as long as the error. Empty for NULL. */
PUNA_API const char* puna_error_message(const puna_error* error);
PUNA_API void puna_error_free(puna_error* error);

/* ---- The log ---- */

enum { PUNA_LOG_SILENT = 0, PUNA_LOG_ERROR = 1, PUNA_LOG_WARNING = 2, PUNA_LOG_INFO = 3, PUNA_LOG_DEBUG = 4 };

/* Called from any thread, one message at a time. The message has no final line end, and lives until the callback
 * returns. The callback must return, and must not call the library. */
typedef void (*puna_log_callback)(int32_t level, const char* message, void* data);

/* Sends the whole process's messages up to `level` to the callback, and then the library prints nothing. With a NULL
 * callback they go to standard error, as they do at first, at PUNA_LOG_INFO. Once this returns, the earlier callback
 * is not called again. */
PUNA_API puna_error* puna_set_log(int32_t level, puna_log_callback callback, void* data);

/* ---- Options ----
 *
 * A list of names and values. A name is a long flag of the puna program without its first dashes, such as "ctx-size"
 * or "top_k", and a value is what would follow it, or "true" or "false" for a switch. Each function below says which
 * it takes, and fails on any other. Wherever options are taken, NULL means the defaults. Of llama.cpp's variables,
 * only LLAMA_CACHE is read. */

PUNA_API puna_error* puna_options_new(puna_options** options);
/* Of two values the later wins, but an option that may repeat, such as "stop", keeps both. */
PUNA_API puna_error* puna_options_add(puna_options* options, const char* name, const char* value);
PUNA_API void puna_options_free(puna_options* options);

/* ---- Models ---- */

/* `name` is a GGUF file, a Hugging Face folder, a whisper.cpp file, or org/repo[:TYPE] to download. The projector of
 * a folder or a repository comes with it. This returns when the model is ready.
 *
 * Options: those of `puna run` for the hub, the context, the hardware, the model's settings, adapters, drafts and the
 * projector, such as ctx-size, threads, gpu-layers, lora, mmproj and offline; chat-template; and from `puna serve`,
 * parallel (16), kv-pool, cache-ram (1024) and vad-model. */
PUNA_API puna_error* puna_model_load(const char* name, const puna_options* options, puna_model** model);
PUNA_API void puna_model_free(puna_model* model);

/* context, vocabulary-size, embedding-size, parameters
 * bos-token, eos-token                                            -1 if there is none
 * can-generate, can-chat, can-see, can-rank, can-transcribe       0 or 1 */
PUNA_API puna_error* puna_model_property(const puna_model* model, const char* name, int64_t* value);

/* ---- Tokens ---- */

enum {
  PUNA_ADD_SPECIAL = 1,  /* put the model's start and end tokens around the text */
  PUNA_PARSE_SPECIAL = 2 /* read the spelling of a control token, such as <|im_end|>, as that token */
};
enum {
  PUNA_SHOW_SPECIAL = 1, /* spell control tokens out instead of dropping them */
  PUNA_CONTINUATION = 2  /* the tokens follow other text, so a leading space is kept */
};

/* Takes any bytes. Gives the number of all the tokens in `count`, and writes as many as `capacity` allows. With a
 * capacity of 0, `tokens` may be NULL. */
PUNA_API puna_error* puna_tokenize(const puna_model* model, const char* text, size_t size, uint32_t flags,
                                   puna_token* tokens, size_t capacity, size_t* count);
/* The reverse, likewise. It writes no final NUL, and the bytes may start or end inside a character. */
PUNA_API puna_error* puna_detokenize(const puna_model* model, const puna_token* tokens, size_t count, uint32_t flags,
                                     char* text, size_t capacity, size_t* size);
/* Gives 1 if the token ends a reply, and otherwise 0. A model may have several such tokens. */
PUNA_API puna_error* puna_token_ends_reply(const puna_model* model, puna_token token, int32_t* ends);

/* ---- Streams ----
 *
 * Whatever runs a model checks its input, starts the work, and returns at once with a stream of its results. The work
 * goes on while nobody reads, until some 16 MiB of events wait. */

enum {
  /* The last event. It has `finish`; of a reply, the counts of tokens, `seed`, and any stop string as `text`; and of
   * a transcription, the language's code as `name` and the audio's length as `end`. */
  PUNA_EVENT_END = 1,
  /* One `token` of a reply, with more of its `text` or `reasoning`. Both lag while a character, a tag or a stop
   * string may be incomplete, so both may be empty. With the option logprobs, it has its `log_probability`, and the
   * `count` likeliest `tokens` with theirs as `values`. */
  PUNA_EVENT_PIECE = 2,
  /* A whole call of the tool `name`, with a JSON object of arguments as `text`. It comes before the piece that
   * completes it. A call that is cut off arrives as the text of a piece instead. */
  PUNA_EVENT_TOOL_CALL = 3,
  /* `count` `values`, one for each token of the vocabulary, that predict what follows the position `index`. */
  PUNA_EVENT_LOGITS = 4,
  /* `count` `values` for the input `index`. Inputs finish in any order. */
  PUNA_EVENT_VECTOR = 5,
  /* The `text` that is spoken from `start` to `end`. With the option diarize, `name` is the speaker. */
  PUNA_EVENT_SEGMENT = 6,
  /* With the option word-timestamps: `text`, `start`, `end` and `log_probability` of a word of the next segment. */
  PUNA_EVENT_WORD = 7
};

enum {
  PUNA_FINISH_DONE = 1,
  PUNA_FINISH_STOP_STRING = 2,
  PUNA_FINISH_TOOL_CALLS = 3, /* the reply is whole, and waits for the results of its calls */
  PUNA_FINISH_MAX_TOKENS = 4,
  PUNA_FINISH_CONTEXT_FULL = 5,
  PUNA_FINISH_CANCELLED = 6
};

/* Only the library makes one. Fields that its kind does not name are 0 or empty. Strings are never NULL, are valid
 * UTF-8, and have a NUL after their size. */
typedef struct puna_event {
  size_t size; /* of this struct in the running library, which tells whether it has a later version's field */
  int32_t kind;
  int32_t finish;
  const char* text;
  size_t text_size;
  const char* reasoning;
  size_t reasoning_size;
  const char* name;
  puna_token token;
  float log_probability;
  size_t index;
  size_t count;
  const float* values;
  const puna_token* tokens;
  double start; /* seconds */
  double end;
  size_t prompt_tokens; /* with the cached */
  size_t cached_tokens;
  size_t generated_tokens;
  uint64_t seed;
} puna_event;

/* Waits for the next event, for at most `milliseconds`, or for ever if that is negative. When the time runs out,
 * `*event` is NULL. An event lives until the stream is read again or freed. After the end or a failure, each further
 * call gives the same again. */
PUNA_API puna_error* puna_stream_next(puna_stream* stream, int32_t milliseconds, const puna_event** event);
/* For any thread, also while another waits in puna_stream_next, but not for a signal handler. It does not wait.
 * Unread events are dropped, and unless the end has been read, the next is an end with PUNA_FINISH_CANCELLED. */
PUNA_API void puna_stream_cancel(puna_stream* stream);
/* Cancels what is left of the work. It may wait for one step of the model. */
PUNA_API void puna_stream_free(puna_stream* stream);

/* ---- Replies ----
 *
 * Options: max-tokens, stop (may repeat) and logprobs (how many of the likeliest tokens, from 0), and those of
 * `puna run` for the reply and for sampling, such as temperature, top-k, top-p, min-p, seed, logit-bias, json-schema,
 * grammar and regex. */

/* Continues raw text, in which control tokens are parsed. For text from others, use puna_chat, or tokenize it. */
PUNA_API puna_error* puna_generate(puna_model* model, const char* prompt, size_t size, const puna_options* options,
                                   puna_stream** stream);
/* Continues exactly these tokens. */
PUNA_API puna_error* puna_generate_from_tokens(puna_model* model, const puna_token* tokens, size_t count,
                                               const puna_options* options, puna_stream** stream);

/* A conversation belongs to no model. */
PUNA_API puna_error* puna_conversation_new(puna_conversation** conversation);
/* `role` is system, developer, user, assistant or tool. The text of a user or a tool stays text, even where it spells
 * a control token. */
PUNA_API puna_error* puna_conversation_add_message(puna_conversation* conversation, const char* role, const char* text,
                                                   size_t size);
/* The next five add to the last message. */
PUNA_API puna_error* puna_conversation_add_text(puna_conversation* conversation, const char* text, size_t size);
/* The bytes of a JPEG, PNG or WebP file, after the text so far of a user or a tool. */
PUNA_API puna_error* puna_conversation_add_image(puna_conversation* conversation, const void* bytes, size_t size);
/* Of an assistant. */
PUNA_API puna_error* puna_conversation_add_reasoning(puna_conversation* conversation, const char* text, size_t size);
/* Of an assistant. The caller chooses `id`. `arguments` is a JSON object. */
PUNA_API puna_error* puna_conversation_add_tool_call(puna_conversation* conversation, const char* id, const char* name,
                                                     const char* arguments);
/* Of a tool: the call that it answers. */
PUNA_API puna_error* puna_conversation_set_tool_call_id(puna_conversation* conversation, const char* id);
/* Offers a tool to the model. `parameters` is a JSON Schema. It and `description` may be NULL. */
PUNA_API puna_error* puna_conversation_add_tool(puna_conversation* conversation, const char* name,
                                                const char* description, const char* parameters);
PUNA_API void puna_conversation_free(puna_conversation* conversation);

/* The assistant's next turn, which the caller may then add to the conversation. What earlier turns computed is reused.
 *
 * More options: reasoning (on, off or auto), reasoning-effort, reasoning-budget, reasoning-budget-message,
 * chat-template-kwargs, tool-choice (auto, none or required), allowed-tool (a name; may repeat), parallel-tool-calls
 * (true) and continue-final-message (false). */
PUNA_API puna_error* puna_chat(puna_model* model, const puna_conversation* conversation, const puna_options* options,
                               puna_stream** stream);

/* ---- Logits ----
 *
 * A sequence is a run of tokens whose state is in the model's cache. State that the cache has dropped, or that a
 * recurrent model cannot go back to, is computed again. A model with an encoder has no sequences. */

PUNA_API puna_error* puna_sequence_new(puna_model* model, puna_sequence** sequence);
/* Appends `count` tokens, which may be none, and streams the logits of the sequence's last `rows` positions, in
 * order. One row predicts the next token. The tokens stay appended even if the stream is cancelled. */
PUNA_API puna_error* puna_sequence_decode(puna_sequence* sequence, const puna_token* tokens, size_t count, size_t rows,
                                          puna_stream** stream);
/* Keeps the first `length` tokens. */
PUNA_API puna_error* puna_sequence_truncate(puna_sequence* sequence, size_t length);
/* 0 for NULL. */
PUNA_API size_t puna_sequence_length(const puna_sequence* sequence);
PUNA_API void puna_sequence_free(puna_sequence* sequence);

/* ---- Embeddings ---- */

/* A vector for each text, or with the pooling none, one for each of its tokens in order. `sizes` may be NULL if every
 * text is terminated. Control tokens stay text. Options: pooling, embd-normalize and dimensions. */
PUNA_API puna_error* puna_embed(puna_model* model, const char* const* texts, const size_t* sizes, size_t count,
                                const puna_options* options, puna_stream** stream);
/* With a reranker, a vector of one score for each text. It takes no option yet. */
PUNA_API puna_error* puna_rank(puna_model* model, const char* query, size_t query_size, const char* const* texts,
                               const size_t* sizes, size_t count, const puna_options* options, puna_stream** stream);

/* ---- Speech ----
 *
 * Options: word-timestamps, and those of `puna transcribe` for the language, the range, decoding and finding speech,
 * such as language, translate, prompt, beam-size, max-len, diarize and vad. */

/* WAV, MP3, FLAC, Ogg or Opus, and where the ffmpeg program is installed, WebM, M4A and video. */
PUNA_API puna_error* puna_transcribe_file(puna_model* model, const char* path, const puna_options* options,
                                          puna_stream** stream);
/* The contents of such a file. */
PUNA_API puna_error* puna_transcribe_bytes(puna_model* model, const void* bytes, size_t size,
                                           const puna_options* options, puna_stream** stream);
/* One channel of samples between -1 and 1, with `rate` of them in a second. */
PUNA_API puna_error* puna_transcribe_samples(puna_model* model, const float* samples, size_t count, uint32_t rate,
                                             const puna_options* options, puna_stream** stream);

#ifdef __cplusplus
}
#endif

#endif
