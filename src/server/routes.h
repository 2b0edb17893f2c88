#pragma once

#include "server/visit.h"

namespace puna::server {

/// Those of a list of models, after a new look at the folders. It opens files, so it is for a worker.
std::vector<ModelPool::Model> listed_models(const Visit& visit);

// A route that takes a Call has its model loaded first.

// OpenAI
void chat_completions(const Call& call);
void count_chat_tokens(const Call& call);
void completions(const Call& call);
void responses(const Call& call);
void count_response_tokens(const Call& call);
void embeddings(const Call& call);
void transcriptions(const Call& call);
void translations(const Call& call);
void list_models(const Visit& visit, const Field& body);
void show_model(const Visit& visit, const Field& body);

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
void act_on_slot(const Call& call);
void health(const Visit& visit, const Field& body);
void properties(const Visit& visit, const Field& body);
void metrics(const Visit& visit, const Field& body);
void list_adapters(const Visit& visit, const Field& body);
void set_adapters(const Visit& visit, const Field& body);
void list_slots(const Visit& visit, const Field& body);
void load_model(const Visit& visit, const Field& body);
void unload_model(const Visit& visit, const Field& body);
void watch_models(const Visit& visit, const Field& body);

// whisper-server
void native_transcription(const Call& call);
void load_speech_model(const Visit& visit, const Field& body);

// Ollama
void ollama_chat(const Visit& visit, const Field& body);
void ollama_generate(const Visit& visit, const Field& body);
void ollama_embed(const Visit& visit, const Field& body);
void ollama_embeddings(const Visit& visit, const Field& body);
void ollama_tags(const Visit& visit, const Field& body);
void ollama_running(const Visit& visit, const Field& body);
void ollama_show(const Visit& visit, const Field& body);
void ollama_pull(const Visit& visit, const Field& body);
void ollama_version(const Visit& visit, const Field& body);

// puna's own
void activity(const Visit& visit, const Field& body);

}  // namespace puna::server
