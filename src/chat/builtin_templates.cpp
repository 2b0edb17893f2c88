#include <array>

#include "base/strings.h"
#include "chat/chat_template.h"

namespace puna {
namespace {

struct Builtin {
  std::string_view name;
  std::string_view source;
};

// None writes the bos token: the tokenizer adds it for the models that have one. A template that passes over system
// messages gets them at the start of the first user message.
constexpr auto builtins = std::to_array<Builtin>({
    {"chatml", R"(
      {%- for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}
      {%- endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }})"},
    {"command-r", R"(
      {%- for message in messages %}
        {{- '<|START_OF_TURN_TOKEN|><|' + {'system': 'SYSTEM', 'assistant': 'CHATBOT'}.get(message.role, 'USER') }}
        {{- '_TOKEN|>' + message.content | trim + '<|END_OF_TURN_TOKEN|>' }}
      {%- endfor %}{{ '<|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>' if add_generation_prompt }})"},
    {"deepseek3", R"(
      {%- for message in messages %}
        {%- if message.role == 'system' %}{{ message.content + '\n\n' }}
        {%- elif message.role == 'assistant' %}{{ '<｜Assistant｜>' + message.content + '<｜end▁of▁sentence｜>' }}
        {%- else %}{{ '<｜User｜>' + message.content }}{% endif %}
      {%- endfor %}{{ '<｜Assistant｜>' if add_generation_prompt }})"},
    {"gemma", R"(
      {%- for message in messages if message.role != 'system' %}
        {{- '<start_of_turn>' + ('model' if message.role == 'assistant' else 'user') + '\n' }}
        {{- message.content | trim + '<end_of_turn>\n' }}
      {%- endfor %}{{ '<start_of_turn>model\n' if add_generation_prompt }})"},
    {"llama2", R"(
      {%- for message in messages %}
        {{- '[INST] ' if loop.first or loop.previtem.role == 'assistant' }}
        {{- message.content + {'system': '\n', 'assistant': '</s>'}.get(message.role, ' [/INST]') }}
      {%- endfor %})"},
    {"llama2-sys", R"(
      {%- for message in messages %}
        {{- '[INST] ' if loop.first or loop.previtem.role == 'assistant' }}{{ '<<SYS>>\n' if message.role == 'system' }}
        {{- message.content + {'system': '\n<</SYS>>\n\n', 'assistant': '</s>'}.get(message.role, ' [/INST]') }}
      {%- endfor %})"},
    {"llama3", R"(
      {%- for message in messages %}
        {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\n\n' + message.content | trim + '<|eot_id|>' }}
      {%- endfor %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' if add_generation_prompt }})"},
    {"mistral-v1", R"(
      {%- for message in messages if message.role != 'system' %}
        {{- (' %s</s>' if message.role == 'assistant' else ' [INST] %s [/INST]') % message.content }}
      {%- endfor %})"},
    {"mistral-v3", R"(
      {%- for message in messages if message.role != 'system' %}
        {{- ' %s</s>' % message.content | trim if message.role == 'assistant' else '[INST] %s[/INST]' % message.content }}
      {%- endfor %})"},
    {"mistral-v3-tekken", R"(
      {%- for message in messages if message.role != 'system' %}
        {{- ('%s</s>' if message.role == 'assistant' else '[INST]%s[/INST]') % message.content }}
      {%- endfor %})"},
    {"mistral-v7", R"(
      {%- set forms = {'system': '[SYSTEM_PROMPT] %s[/SYSTEM_PROMPT]', 'assistant': ' %s</s>'} %}
      {%- for message in messages %}{{ forms.get(message.role, '[INST] %s[/INST]') % message.content }}{% endfor %})"},
    {"mistral-v7-tekken", R"(
      {%- set forms = {'system': '[SYSTEM_PROMPT]%s[/SYSTEM_PROMPT]', 'assistant': '%s</s>'} %}
      {%- for message in messages %}{{ forms.get(message.role, '[INST]%s[/INST]') % message.content }}{% endfor %})"},
    {"phi3", R"(
      {%- for message in messages %}{{ '<|' + message.role + '|>\n' + message.content + '<|end|>\n' }}
      {%- endfor %}{{ '<|assistant|>\n' if add_generation_prompt }})"},
    {"phi4", R"(
      {%- for message in messages %}{{ '<|im_start|>' + message.role + '<|im_sep|>' + message.content + '<|im_end|>' }}
      {%- endfor %}{{ '<|im_start|>assistant<|im_sep|>' if add_generation_prompt }})"},
    {"plain", R"({{ messages | map(attribute='content') | join('\n') }})"},
    {"rwkv-world", R"(
      {%- for message in messages %}{{ message.role | capitalize + ': ' + message.content | trim + '\n\n' }}
      {%- endfor %}{{ 'Assistant:' if add_generation_prompt }})"},
    {"zephyr", R"(
      {%- for message in messages %}{{ '<|' + message.role + '|>\n' + message.content + eos_token + '\n' }}
      {%- endfor %}{{ '<|assistant|>\n' if add_generation_prompt }})"},
});

}  // namespace

std::optional<std::string_view> builtin_template(std::string_view name) {
  const std::string wanted = lower_case(name);
  for (const Builtin& builtin : builtins) {
    if (builtin.name == wanted) return builtin.source;
  }
  return std::nullopt;
}

std::vector<std::string_view> builtin_template_names() {
  std::vector<std::string_view> names;
  names.reserve(builtins.size());
  for (const Builtin& builtin : builtins) names.push_back(builtin.name);
  return names;
}

}  // namespace puna
