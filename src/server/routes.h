#pragma once

#include "server/service.h"

namespace puna::server {

// OpenAI
void chat_completions(const Call& call);
void count_chat_tokens(const Call& call);
void completions(const Call& call);
void responses(const Call& call);
void count_response_tokens(const Call& call);
void embeddings(const Call& call);
void transcriptions(const Call& call);
void translations(const Call& call);
void list_models(const Call& call);
void show_model(const Call& call);

// Anthropic
void messages(const Call& call);
void count_message_tokens(const Call& call);

// llama-server
void native_completion(const Call& call);
void infill(const Call& call);
void native_embeddings(const Call& call);
void rerank(const Call& call);
void tokenize(const Call& call);
void detokenize(const Call& call);
void apply_template(const Call& call);
void health(const Call& call);
void properties(const Call& call);
void metrics(const Call& call);
void list_adapters(const Call& call);
void set_adapters(const Call& call);
void list_slots(const Call& call);
void act_on_slot(const Call& call);

// whisper-server
void native_transcription(const Call& call);
void load_speech_model(const Call& call);

}  // namespace puna::server
