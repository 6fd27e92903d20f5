// Computes CRC-32 by the bit and by a table, and checks both against the standard check value.

#include <stdint.h>
#include <stdio.h>

static uint32_t table[256];

static uint32_t shift_byte(uint32_t crc) {
  for (int bit = 0; bit < 8; ++bit) crc = crc & 1 ? crc >> 1 ^ 0xedb88320u : crc >> 1;
  return crc;
}

static uint32_t by_bit(const unsigned char* bytes, size_t count) {
  uint32_t crc = ~0u;
  while (count--) crc = shift_byte(crc ^ *bytes++);
  return ~crc;
}

static uint32_t by_table(const unsigned char* bytes, size_t count) {
  uint32_t crc = ~0u;
  for (size_t i = 0; i < count; ++i) crc = table[(crc ^ bytes[i]) & 0xff] ^ crc >> 8;
  return ~crc;
}

int main(void) {
  static unsigned char bytes[1 << 16];
  for (uint32_t i = 0; i < 256; ++i) table[i] = shift_byte(i);
  for (size_t i = 0; i < sizeof bytes; ++i) bytes[i] = (unsigned char)(i * i >> 3);
  const uint32_t crc = by_table(bytes, sizeof bytes);
  printf("%08x\n", (unsigned)crc);
  return crc != by_bit(bytes, sizeof bytes) ||
         by_table((const unsigned char*)"123456789", 9) != 0xcbf43926u;
}
