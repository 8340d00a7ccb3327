#include "unit.h"

#include "preload/base/redact.c"

#include <stdlib.h>

/* Arguments are written with | between them. */
static void expect_command(const char *arguments, size_t size, const char *expected)
{
    char *separated = strdup(arguments), *command = malloc(size);
    for (char *bar = separated; (bar = strchr(bar, '|'));)
        *bar++ = '\0';
    redact_command(separated, strlen(arguments), command, size);
    assert_string_equal(command, expected);
    free(separated);
    free(command);
}

TEST(settings_of_cuda_nccl_and_pytorch_are_allowed)
{
    assert_true(may_record_variable("CUDA_VISIBLE_DEVICES", "0,1"));
    assert_true(may_record_variable("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"));
    assert_true(may_record_variable("NCCL_DEBUG", "INFO"));
    assert_true(may_record_variable("TORCH_HUB_URL", "https://example.org/models"));
    assert_true(may_record_variable("LOCAL_RANK", "1"));
}

TEST(other_variables_are_not)
{
    assert_false(may_record_variable("HOME", "/home/someone"));
    assert_false(may_record_variable("MY_CUDA_PATH", "/opt"));
    assert_false(may_record_variable("LOCAL_RANKS", "1"));
    assert_false(may_record_variable("", ""));
}

TEST(secrets_are_not_allowed_even_under_an_allowed_prefix)
{
    assert_false(may_record_variable("TORCH_HUB_TOKEN", "x"));
    assert_false(may_record_variable("NCCL_APIKEY_2", "x"));
    assert_false(may_record_variable("TORCHINDUCTOR_REDIS_PASSWORD", "x"));
    assert_false(may_record_variable("TORCHINDUCTOR_REDIS_URL", "redis://user:x@cache"));
    assert_false(may_record_variable("TORCH_HUB_URL", "https://example.org/model?signature=x"));
}

TEST(values_of_secret_options_are_blanked)
{
    expect_command("train|--hf-token|x|--steps|3", 99, "train --hf-token *** --steps 3");
    expect_command("train|--API_KEY=x=y|wandb.key=x|next", 99, "train --API_KEY=*** wandb.key=*** next");
    expect_command("train|--data|s3://user:x@bucket", 99, "train --data ***");
    expect_command("train|--password", 99, "train --password");
    expect_command("python|-c|print('a b')||x", 99, "python -c 'print('\\''a b'\\'')' '' x");
}

TEST(secrets_within_one_argument_are_blanked)
{
    expect_command("train|--env=HF_TOKEN=x", 99, "train --env=HF_TOKEN=***");
    expect_command("train|--opts=lr=3,api_key=x,b=2", 99, "train --opts=lr=3,api_key=***");
    expect_command("train|--config|{\"api_key\": \"x\"}", 99, "train --config {\"api_key\"***");
    expect_command("sh|-c|train --token x", 99, "sh -c train --token ***");
}

TEST(words_that_only_resemble_secrets_are_kept)
{
    expect_command("train|--max_tokens|9|--tokenizer=gpt2|key|next", 99,
                   "train --max_tokens 9 --tokenizer=gpt2 key next");
    expect_command("/data/auth/train.py|--out=/runs/key-values", 99, "/data/auth/train.py --out=/runs/key-values");
}

TEST(long_commands_are_cut_to_the_buffer)
{
    expect_command("train|--steps|300|--token|x", 10, "train --s");
    expect_command("train", 1, "");
    expect_command("", 9, "");
}

static void expect_message(const char *message, const char *expected)
{
    char kept[99];
    redact_message(message, kept, sizeof kept);
    assert_string_equal(kept, expected ?: message);
}

TEST(a_long_fraction_is_no_secret)
{
    expect_message("shares sum to 0.30000000000000004, not 1", NULL);
    expect_message("a rate of 1.2345678901234567e-05 or 0.00012345678901234567", NULL);
    expect_message("card 1234567890123456", "card ***");
    expect_message("v1.123456789012345678901234", "v1.***");
    expect_message("v1.1234abcd1234abcd", "v1.***");
    expect_message("v1.12-1234abcd1234abcd", "v1.***");
}
