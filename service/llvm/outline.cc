#include "service/llvm/outline.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "service/llvm/walk.h"

namespace spotter::llvm {

// Appends what it reads of a module to a list of words.
class Outline::Reader {
 public:
  explicit Reader(Words& words) : words_(words) { words_.clear(); }

  void ReadDeclarations(ModuleRef module) {
    for (Value next = api_.GetFirstGlobal(module); next; next = api_.GetNextGlobal(next)) {
      ReadGlobalObject(next);
      Add(api_.GetInitializer(next), api_.IsGlobalConstant(next), api_.GetThreadLocalMode(next));
    }
    for (Value next = api_.GetFirstGlobalAlias(module); next;
         next = api_.GetNextGlobalAlias(next)) {
      ReadSymbol(next);
      Add(api_.AliasGetAliasee(next));
    }
    for (Value next = api_.GetFirstGlobalIFunc(module); next; next = api_.GetNextGlobalIFunc(next))
      ReadSymbol(next);
    ForEachFunction(module, [&](Value function) {
      ReadGlobalObject(function);
      Add(api_.GetFunctionCallConv(function),
          api_.HasPersonalityFn(function) ? api_.GetPersonalityFn(function) : nullptr);
      ReadAttributes(function, api_.CountParams(function), api_.GetAttributeCountAtIndex,
                     api_.GetAttributesAtIndex);
    });
    for (NamedNode next = api_.GetFirstNamedMetadata(module); next;
         next = api_.GetNextNamedMetadata(next)) {
      size_t size = 0;
      Add(next, api_.GetNamedMetadataNumOperands(module, api_.GetNamedMetadataName(next, &size)));
    }
  }

  void ReadBody(Body& body, const Body& older) {
    ForEachBlock(body.function, [&](Block block) {
      ++body.counts.blocks;
      body.definitions.push_back(ToWord(block));
      Add(block);
      // The text lists a block's predecessors in the order of its uses.
      for (Use use = api_.GetFirstUse(api_.BasicBlockAsValue(block)); use;
           use = api_.GetNextUse(use))
        Add(api_.GetUser(use));
      ForEachInstruction(block, [&](Value instruction) {
        Prefetch(older.definitions, body.definitions.size());
        const int opcode = OpcodeOf(api_, instruction);
        body.counts.Add(opcode);
        body.definitions.push_back(ToWord(instruction));
        ReadInstruction(instruction, opcode);
      });
    });
  }

  void ReadAttachments(Value instruction) {
    if (api_.HasMetadata(instruction))
      ReadMetadata(instruction, api_.InstructionGetAllMetadataOtherThanDebugLoc);
  }

 private:
  static uintptr_t ToWord(const void* address) { return reinterpret_cast<uintptr_t>(address); }
  static uintptr_t ToWord(int64_t number) { return number; }

  // Instructions form a linked list, so a plain walk waits for memory at each one. Most are where
  // they were last time, which says what to fetch ahead. An instruction's operands lie just before
  // it.
  static void Prefetch(const Words& definitions, size_t position) {
    constexpr size_t kAhead = 12;
    constexpr int kCacheLine = 64;
    if (position + kAhead >= definitions.size()) return;
    const auto* next = std::bit_cast<const char*>(definitions[position + kAhead]);
    for (const int offset : {-kCacheLine, 0, kCacheLine - 1}) __builtin_prefetch(next + offset);
  }

  template <typename... Values>
  void Add(Values... values) {
    (words_.push_back(ToWord(values)), ...);
  }

  // An instruction begins with three words: its type, its first use, and a word of bit fields. That
  // last word holds its flags, its predicate, its alignment and its calling convention, for most of
  // which older C APIs have no function. It comes first from LLVM 19, and last before.
  // CheckAssumptions() tests this layout as the service starts.
  void ReadHeader(Value instruction) {
    std::array<uintptr_t, 3> header;
    std::memcpy(header.data(), instruction, sizeof header);
    const uintptr_t type = ToWord(api_.TypeOf(instruction));
    words_.push_back(type);
    words_.push_back(header.front() == type ? header.back() : header.front());
  }

  void ReadInstruction(Value instruction, int opcode) {
    ReadHeader(instruction);
    const int operands = api_.GetNumOperands(instruction);
    for (int i = 0; i < operands; ++i) Add(api_.GetOperand(instruction, i));
    if (opcode == kLoad || opcode == kStore) return;
    ReadAttachments(instruction);
    switch (opcode) {
      case kAlloca:
        return Add(api_.GetAllocatedType(instruction));
      case kGetElementPtr:
        return Add(api_.GetGEPSourceElementType(instruction));
      case kPhi:
        for (int i = 0; i < operands; ++i) Add(api_.GetIncomingBlock(instruction, i));
        return;
      case kSwitch:
        for (unsigned i = 1; api_.GetSwitchCaseValue && i < api_.GetNumSuccessors(instruction); ++i)
          Add(api_.GetSwitchCaseValue(instruction, i));
        return;
      case kCall:
      case kCallBr:
      case kInvoke:
        Add(api_.GetCalledFunctionType(instruction));
        return ReadAttributes(instruction, api_.GetNumArgOperands(instruction),
                              api_.GetCallSiteAttributeCount, api_.GetCallSiteAttributes);
      case kExtractValue:
      case kInsertValue:
        for (unsigned i = 0; i < api_.GetNumIndices(instruction); ++i)
          Add(api_.GetIndices(instruction)[i]);
        return;
      case kShuffleVector:
        for (unsigned i = 0; i < api_.GetNumMaskElements(instruction); ++i)
          Add(api_.GetMaskValue(instruction, i));
        return;
      default:
        return;
    }
  }

  void ReadSymbol(Value symbol) {
    Add(symbol, api_.GetLinkage(symbol), api_.GetVisibility(symbol),
        api_.GetUnnamedAddress(symbol));
    words_.push_back(std::hash<std::string_view>()(NameOf(symbol)));
    Add(api_.GlobalGetValueType(symbol));
  }

  void ReadGlobalObject(Value global) {
    ReadSymbol(global);
    Add(api_.GetAlignment(global), api_.GetSection(global), api_.GetComdat(global));
    ReadMetadata(global, api_.GlobalCopyAllMetadata);
  }

  void ReadAttributes(Value holder, int parameters, unsigned (*count)(Value, int),
                      void (*list)(Value, int, Attribute*)) {
    for (int index = kWholeFunction; index <= parameters; ++index) {
      attributes_.resize(count(holder, index));
      if (attributes_.empty()) continue;
      list(holder, index, attributes_.data());
      Add(index);
      for (Attribute attribute : attributes_) Add(attribute);
    }
  }

  void ReadMetadata(Value holder, Attachments (*list)(Value, size_t*)) {
    size_t count = 0;
    Attachments all = list(holder, &count);
    for (unsigned i = 0; i < count; ++i)
      Add(api_.ValueMetadataEntriesGetKind(all, i), api_.ValueMetadataEntriesGetMetadata(all, i));
    api_.DisposeValueMetadataEntries(all);
  }

  const Api& api_ = Llvm();
  Words& words_;
  std::vector<Attribute> attributes_;
};

bool Outline::Body::IsRemakeOf(const Body& older) const {
  if (counts != older.counts || contents.size() != older.contents.size()) return false;
  absl::flat_hash_map<uintptr_t, uintptr_t> older_address;
  for (size_t i = 0; i < definitions.size(); ++i) {
    if (definitions[i] != older.definitions[i])
      older_address[definitions[i]] = older.definitions[i];
  }
  return std::ranges::equal(contents, older.contents, {}, [&](uintptr_t word) {
    const auto found = older_address.find(word);
    return found == older_address.end() ? word : found->second;
  });
}

bool Outline::Update(ModuleRef module) {
  Words declarations;
  declarations.reserve(declarations_.size());
  Reader(declarations).ReadDeclarations(module);
  bool changed = declarations != declarations_;
  declarations_ = std::move(declarations);

  size_t position = 0;
  // Each body is read into the same memory, which stays in the cache. Only a changed one is copied.
  Body body;
  ForEachFunction(module, [&](Value function) {
    if (position == bodies_.size()) bodies_.emplace_back();
    Body& older = bodies_[position++];
    body.function = function;
    body.definitions.clear();
    body.counts = {};
    Reader(body.contents).ReadBody(body, older);
    if (function == older.function && body.contents == older.contents &&
        body.definitions == older.definitions)
      return;
    changed = changed || !body.IsRemakeOf(older);
    older = body;
  });
  bodies_.resize(position);
  return changed;
}

std::vector<uintptr_t> Outline::ReadAccessMetadata(ModuleRef module) {
  Words words;
  Reader reader(words);
  ForEachFunction(module, [&](Value function) {
    ForEachBlock(function, [&](Block block) {
      ForEachInstruction(block, [&](Value instruction) {
        const int opcode = Llvm().GetInstructionOpcode(instruction);
        if (opcode == kLoad || opcode == kStore) reader.ReadAttachments(instruction);
      });
    });
  });
  return words;
}

int64_t Outline::CountInstructions() const {
  int64_t count = 0;
  for (const Body& body : bodies_) count += body.counts.instructions;
  return count;
}

std::vector<int64_t> Outline::InstCount() const {
  OpcodeCounts sum;
  for (const Body& body : bodies_) sum.Add(body.counts);
  return ToInstCount(sum, std::ssize(bodies_));
}

std::vector<int64_t> Outline::Autophase() {
  std::vector<int64_t> sum(kAutophaseSize);
  for (Body& body : bodies_) {
    if (!body.autophase) body.autophase = CountAutophase(body.function, body.counts);
    std::ranges::transform(sum, *body.autophase, sum.begin(), std::plus());
  }
  return sum;
}

}  // namespace spotter::llvm
