// Compiles arithmetic for a stack machine, runs it, and checks the answers.

#include <stdio.h>

enum Operation { kPush, kAdd, kSubtract, kMultiply, kDivide, kRemainder, kNegate, kStop };

struct Compiler {
  const char* text;
  long code[128];
  int length;
};

static void emit(struct Compiler* c, long word) { c->code[c->length++] = word; }

static int accept(struct Compiler* c, char wanted) {
  while (*c->text == ' ') ++c->text;
  return *c->text == wanted && ++c->text;
}

static void sum(struct Compiler* c);

static void factor(struct Compiler* c) {
  if (accept(c, '-')) {
    factor(c);
    emit(c, kNegate);
  } else if (accept(c, '(')) {
    sum(c);
    accept(c, ')');
  } else {
    long number = 0;
    while (*c->text >= '0' && *c->text <= '9') number = number * 10 + (*c->text++ - '0');
    emit(c, kPush);
    emit(c, number);
  }
}

static void product(struct Compiler* c) {
  factor(c);
  for (;;) {
    const enum Operation next = accept(c, '*')   ? kMultiply
                                : accept(c, '/') ? kDivide
                                : accept(c, '%') ? kRemainder
                                                 : kStop;
    if (next == kStop) return;
    factor(c);
    emit(c, next);
  }
}

static void sum(struct Compiler* c) {
  product(c);
  for (;;) {
    const enum Operation next = accept(c, '+') ? kAdd : accept(c, '-') ? kSubtract : kStop;
    if (next == kStop) return;
    product(c);
    emit(c, next);
  }
}

static long run(const long* code) {
  long stack[32];
  for (long* top = stack;;) {
    switch (*code++) {
      case kPush:
        *++top = *code++;
        break;
      case kAdd:
        --top;
        top[0] += top[1];
        break;
      case kSubtract:
        --top;
        top[0] -= top[1];
        break;
      case kMultiply:
        --top;
        top[0] *= top[1];
        break;
      case kDivide:
        --top;
        top[0] /= top[1];
        break;
      case kRemainder:
        --top;
        top[0] %= top[1];
        break;
      case kNegate:
        *top = -*top;
        break;
      default:
        return *top;
    }
  }
}

#define CASE(expression) {#expression, (expression)}

int main(void) {
  static const struct {
    const char* text;
    long value;
  } cases[] = {CASE(1 + 2 * 3), CASE((1 + 2) * -3), CASE(100 / 7 % 4 - 20),
               CASE(-(8 - 3 - 2) * (4 + 44 / 11))};
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; ++i) {
    struct Compiler compiler = {.text = cases[i].text};
    sum(&compiler);
    emit(&compiler, kStop);
    const long value = run(compiler.code);
    printf("%s = %ld\n", cases[i].text, value);
    if (value != cases[i].value) return 1;
  }
  return 0;
}
