#include "tests/unit/unit.h"

#include "engine/report/reply.h"

static void assert_text(const struct reply *reply, const char *expected)
{
    struct text text = { 0 };
    reply_text(reply, 80, &text);
    assert_string_equal(text_string(&text), expected);
    text_free(&text);
}

static void one_reply_gives_json_and_aligned_text(void **state)
{
    (void)state;
    struct reply *reply = reply_new(), *rows = reply_list(reply, "rows");
    for (int i = 0; i < 2; i++) {
        struct reply *row = reply_object(rows, NULL, "{name}\v{size:bytes}{?\t({_note})?}");
        reply_string(row, "name", i ? "longer" : "a");
        reply_int(row, "size", i ? 3 : 2048);
        reply_string(row, "_note", i ? "small" : NULL);
    }
    reply_layout(reply, "{rows:lines}");
    assert_text(reply, "a       2.00 KB\nlonger      3 B  (small)\n");

    struct text json = { 0 };
    reply_json(reply, &json);
    assert_string_equal(
        text_string(&json),
        "{\"rows\":[{\"name\":\"a\",\"size\":2048},{\"name\":\"longer\",\"size\":3}]}");
    text_free(&json);
    reply_free(reply);
}

static void names_cannot_steer_the_terminal_or_the_layout(void **state)
{
    (void)state;
    struct reply *reply = reply_new();
    reply_string(reply, "name", "\033[2J\t\1{x}\xff\xc2\x9b" TEXT_HELD_NUL);
    reply_layout(reply, "{name}");
    assert_text(reply, "\\x1b[2J\\x09\\x01{x}\\xff\\u009b\\x00\n");
    reply_free(reply);
}

static void globs_take_brackets_as_they_are(void **state)
{
    (void)state;
    assert_true(text_matches("*[0]*", "x[0].weight"));
    assert_true(text_matches("a*b?d", "axxbbcd"));
    assert_false(text_matches("[ab]", "a"));
    assert_false(text_matches("a*b", "abc"));
}

static void sizes_have_units(void **state)
{
    (void)state;
    int64_t bytes;
    assert_true(text_to_size("256M", &bytes) && bytes == 256 << 20);
    assert_true(text_to_size("1.5gib", &bytes) && bytes == 3 << 29);
    assert_false(text_to_size("-1G", &bytes) || text_to_size("8X", &bytes) ||
                 text_to_size("", &bytes));
}

int test_text(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_reply_gives_json_and_aligned_text),
        cmocka_unit_test(names_cannot_steer_the_terminal_or_the_layout),
        cmocka_unit_test(globs_take_brackets_as_they_are),
        cmocka_unit_test(sizes_have_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
