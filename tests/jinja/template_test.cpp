#include "jinja/template.h"

#include <algorithm>
#include <iostream>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/error.h"
#include "jinja/text.h"
#include "support/support.h"

// What Jinja2 can judge is in cases.txt. Here is what it cannot: marks, limits and messages.
namespace puna::jinja {
namespace {

using puna::testing::fails_with;

constexpr Limits small{.steps = 2'000'000, .string_bytes = 1 << 20, .items = 100'000, .memory_bytes = 32 << 20};

MarkedText render(std::string_view source, const std::string& user = "", const Limits& limits = small) {
  Sandbox sandbox(limits);
  return Template(source).render(sandbox, sandbox.dict({{"user", sandbox.string(all_literal(user))}}));
}

/// With the literal bytes between « and ».
std::string shown(std::string_view source, const std::string& user) {
  MarkedText result = render(source, user);
  std::ranges::reverse(result.literal);
  for (const ByteRange range : result.literal) result.text.insert(range.end, "»").insert(range.begin, "«");
  return result.text;
}

::testing::AssertionResult refuses(const std::string& source, std::string_view message) {
  return fails_with([&] { render(source); }, message);
}

std::string repeated(std::string_view text, size_t count) {
  std::string result;
  for (size_t index = 0; index < count; ++index) result += text;
  return result;
}

/// Runs `body` until a limit stops it, with a namespace called s.
std::string endless(const std::string& start, const std::string& body) {
  return "{% set s = namespace(v=" + start + ") %}{% for i in range(99999) %}{% for j in range(99999) %}" + body +
         "{% endfor %}{% endfor %}";
}

template <typename Property>
bool holds(const Property& property) {
  const rc::detail::TestParams parameters{.seed = 1, .maxSuccess = 500};
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  rc::detail::printResultMessage(result, std::cerr);
  return result.template is<rc::detail::SuccessResult>();
}

TEST(Marks, FollowTheirBytes) {
  EXPECT_EQ(shown("<{{ 'a' + user ~ 'b' }}{{ user }}{{ user }}>", "é"), "<a«é»b«éé»>");
  EXPECT_EQ(shown("{{ ('<' + user + '>')[::-1] }}{{ ('<' + user)[:2] }}", "éa"), ">«aé»<<«é»");
  EXPECT_EQ(shown("{{ ('<' + user).split(',') | join('|') }}", "a,b"), "<«a»|«b»");
  EXPECT_EQ(shown("{{ (' <' + user) | trim | upper }}", " ß "), "<« SS»");
  EXPECT_EQ(shown("{{ user.replace('b', '<B>') }}{{ '<x>'.replace('x', user) }}", "abc"), "«a»<B>«c»<«abc»>");
  EXPECT_EQ(shown("{{ {user: ['t', user]} | tojson }}", "a\n"), R"({"«a\n»": ["t", "«a\n»"]})");
  EXPECT_EQ(shown("{{ [user] }} {{ '<%s>' % user }} {{ '<{}>'.format(user) }}", "a"), "['«a»'] <«a»> <«a»>");
  EXPECT_EQ(shown("{{ user.partition('<b>') | join }}", "a<b>c"), "«a<b>c»");
  EXPECT_EQ(shown("{{ (user | from_json).k }}", R"({"k": "\u003c"})"), "«<»");
  EXPECT_EQ(shown("{% macro m(x) %}<{{ x }}>{% endmacro %}{% set y %}{{ m(user) }}{% endset %}{{ y }}", "a"), "<«a»>");
}

TEST(Marks, CoverExactlyTheUsersBytesAfterAnySteps) {
  // The user's text has only the letter u, and the template's only t.
  const std::vector<std::string> steps = {"v + user",
                                          "'t' ~ v",
                                          "v[1:]",
                                          "v[::-2]",
                                          "v * 2",
                                          "v | trim",
                                          "v.replace('u ', 't')",
                                          "v | upper | lower",
                                          "v | tojson",
                                          "[v] | string",
                                          "v.split() | join('t')",
                                          "v | indent",
                                          "'t%st' % v",
                                          "v | e",
                                          "v | list | sort | join",
                                          "v.rsplit('t', 1) | last"};
  EXPECT_TRUE(holds([&] {
    const auto user = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("uu \n\"")));
    std::string source = "{% set v = user %}";
    for (int count = 0; count < 5; ++count) source += "{% set v = " + *rc::gen::elementOf(steps) + " %}";
    const MarkedText result = render(source + "{{ v }}", user);
    std::string kept = result.text;
    size_t earliest = 0;
    for (const ByteRange range : result.literal) {
      RC_ASSERT(earliest <= range.begin && range.begin < range.end && range.end <= result.text.size());
      RC_ASSERT(result.text.find('t', range.begin) >= range.end);
      kept.replace(range.begin, range.end - range.begin, range.end - range.begin, ' ');
      earliest = range.end + 1;
    }
    RC_ASSERT(kept.find('u') == std::string::npos);
  }));
}

TEST(Text, KeepsBytesThatAreNotUtf8) {
  EXPECT_TRUE(holds([](const std::string& bytes) {
    RC_ASSERT(render("{{ user | list | join }}", bytes) == all_literal(bytes));
    RC_ASSERT(render("{{ user[:3] + user[3:] }}", bytes) == all_literal(bytes));
  }));
}

TEST(Source, WorksWithCrlfAndAByteOrderMark) {
  EXPECT_EQ(render("\xEF\xBB\xBF{% if true %}\r\na\r\n{{ 'b\r\n' }}{% endif %}\r\n").text, "a\nb\n");
}

TEST(Source, OfRandomLexemesRendersOrFailsWithALine) {
  const std::vector<std::string> words = {"user", "1", "-", "'a'", "(",   ")",  "[",  "]",    ":",    ",",   "|",
                                          "*",    "%", ".", "is",  "not", "in", "if", "else", "list", "odd", "}}{{"};
  EXPECT_TRUE(holds([&] {
    std::string source = "{{ user ";
    for (int count = *rc::gen::inRange(0, 9); count > 0; --count) source += *rc::gen::elementOf(words) + " ";
    try {
      render(source + "}}", "text");
    } catch (const Error& error) {
      RC_ASSERT(std::string_view(error.what()).starts_with("template line 1: "));
    }
  }));
}

TEST(Errors, NameTheLineAndTheCause) {
  EXPECT_TRUE(refuses("a\n{#\n#}\n{{ 1 + }}", R"(line 4: expected an expression, found "}}")"));
  EXPECT_TRUE(refuses("\n{% for a in b %}\n\nx", "line 4: expected endfor for the tag on line 2"));
  EXPECT_TRUE(refuses("{% macro m() %}\n{{ tool.name }}{% endmacro %}\n{{ m() }}", R"(line 2: "tool" is undefined)"));
  EXPECT_TRUE(refuses("{% macro m() %}{{ 1 }}{% endmacro %}\n{{ m() + 1 }}", "line 2: cannot add a string and an int"));
  EXPECT_TRUE(refuses("\n\n{{ raise_exception('No\\nway') }}", R"(line 3: the template refuses: "No\nway")"));
  EXPECT_TRUE(refuses("{{ 2 ** 63 }}", "does not fit in 64 bits"));
  EXPECT_TRUE(refuses("{{ (-9223372036854775807 - 1) // -1 }}", "does not fit in 64 bits"));
}

TEST(Containers, CanBeChanged) {
  EXPECT_EQ(render("{% set a = [1] %}{% set _ = a.append(2), a.extend(a) %}{{ a.pop(0) }}{{ a }}").text, "1[2, 1, 2]");
  EXPECT_EQ(render("{% set d = {'a': 1} %}{% set _ = d.update(b=2) %}{{ d.pop('a') }}{{ d.b }}{{ d }}").text,
            "12{'b': 2}");
}

TEST(Limits, BoundTheSource) {
  EXPECT_TRUE(refuses(std::string(max_source_bytes + 1, 'a'), "at most 1048576 bytes"));
  for (const char* piece : {"(", "[", "{1:", "-", "not ", "1+", "a.", "a|", "1 if 1 else ", "f(", "a is b and "}) {
    EXPECT_TRUE(refuses("{{ " + repeated(piece, 20'000), "nest more than 200")) << piece;
  }
  for (const char* piece : {"{% if 1 %}", "{% for a in b %}", "{% filter e|e|e %}", "{% call f() %}"}) {
    EXPECT_TRUE(refuses(repeated(piece, 20'000), "nest more than 200")) << piece;
  }
  EXPECT_EQ(render("{% if 0 %}" + repeated("{% elif 0 %}", 2000) + "{% else %}a{% endif %}").text, "a");
}

TEST(Limits, BoundWorkAndSize) {
  EXPECT_TRUE(refuses(endless("0", ""), "more than 2000000 steps"));
  EXPECT_TRUE(refuses(endless("'a' * 500000", "{{ 'b' in s.v }}"), "steps"));
  EXPECT_TRUE(refuses(endless("'a'", "{% set s.v = s.v + s.v %}"), "longer than 1048576 bytes"));
  EXPECT_TRUE(refuses(endless("'a' * 1000", "{{ s.v }}"), "longer than"));
  EXPECT_TRUE(refuses(endless("[1]", "{% set s.v = s.v + s.v %}"), "more than 100000 items"));
  EXPECT_TRUE(refuses(endless("[]", "{% set s.v = [s.v, [1] * 50000] %}"), "bytes of values"));
  EXPECT_TRUE(refuses(endless("[]", "{% set s.v = [s.v, s.v] %}{% set _ = s.v | string %}"), "steps"));
  EXPECT_TRUE(refuses("{{ 'ab' * 9223372036854775807 }}", "longer than"));
  EXPECT_TRUE(refuses("{{ [1, 2] * 9223372036854775807 }}", "items"));
  EXPECT_TRUE(refuses("{{ '%999999999d' % 1 }}", "more than 4 digits"));
  EXPECT_TRUE(refuses("{{ range(*range(300)) }}", "more than 256 arguments"));
}

TEST(Limits, DoNotCountValuesThatAreGone) {
  EXPECT_EQ(render("{% set a = 'a' * 1000 %}{% for i in range(900) %}{% set b = a * 100 %}{% endfor %}ok").text, "ok");
}

TEST(Limits, BoundRecursion) {
  const std::string_view message = "more than 1000 levels";
  EXPECT_TRUE(refuses("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", message));
  EXPECT_TRUE(refuses("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", message));
  EXPECT_TRUE(refuses("{% set s = namespace() %}{% set s.s = s %}{{ s }}", message));
  const std::string cycles = "{% set a, b = [], [] %}{% set _ = a.append(a), b.append(b) %}";
  for (const char* use : {"{{ a == b }}", "{{ a < b }}", "{{ a | tojson }}"})
    EXPECT_TRUE(refuses(cycles + use, message));
  EXPECT_TRUE(fails_with([] { render("{{ user | from_json }}", std::string(100'000, '[')); }, "more than 256 levels"));
}

TEST(Limits, LetDeepValuesBeDestroyed) {
  const std::string_view source =
      "{% set s = namespace(v=0) %}{% for i in range(100000) %}{% set s.v = [[s.v]] %}{% endfor %}{% set s.v = 0 %}"
      "{% for i in range(20) %}{% set a = user * 1000 %}{% endfor %}ok";
  EXPECT_EQ(render(source, std::string(1000, 'a'), {}).text, "ok");
}

}  // namespace
}  // namespace puna::jinja
