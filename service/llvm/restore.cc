#include "service/llvm/restore.h"

#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "service/llvm/walk.h"

namespace spotter::llvm {
namespace {

struct Operand {
  Value user;
  int index;
};

std::vector<Value> Instructions(ModuleRef module) {
  std::vector<Value> all;
  ForEachBlock(module, [&](Block block) {
    ForEachInstruction(block, [&](Value instruction) { all.push_back(instruction); });
  });
  return all;
}

// No pass visits the uses of a plain constant, and from LLVM 21 such a constant has no use list.
bool HasOrderedUses(Value value) {
  const Api& api = Llvm();
  return value &&
         (!api.IsAConstant(value) || api.IsAGlobalValue(value) || api.IsAConstantExpr(value));
}

std::vector<Attribute> NumberedAttributes(Value function, int index) {
  const Api& api = Llvm();
  std::vector<Attribute> attributes(api.GetAttributeCountAtIndex(function, index));
  api.GetAttributesAtIndex(function, index, attributes.data());
  std::erase_if(attributes, [&](Attribute attribute) { return !api.IsEnumAttribute(attribute); });
  return attributes;
}

}  // namespace

void RestoreIntrinsicAttributes(ModuleRef original, ModuleRef copy, Context context_of_copy) {
  const Api& api = Llvm();
  for (Value from = api.GetFirstFunction(original), to = api.GetFirstFunction(copy); from && to;
       from = api.GetNextFunction(from), to = api.GetNextFunction(to)) {
    if (api.GetIntrinsicID(from) == 0) continue;
    // Index -1 is the function itself, 0 is its result, and the rest are its parameters.
    for (int index = -1; index <= api.CountParams(to); ++index) {
      for (Attribute usual : NumberedAttributes(to, index))
        api.RemoveEnumAttributeAtIndex(to, index, api.GetEnumAttributeKind(usual));
      for (Attribute attribute : NumberedAttributes(from, index)) {
        api.AddAttributeAtIndex(
            to, index,
            api.CreateEnumAttribute(context_of_copy, api.GetEnumAttributeKind(attribute),
                                    api.GetEnumAttributeValue(attribute)));
      }
    }
  }
}

bool RestoreUseOrder(ModuleRef original, ModuleRef copy) {
  const Api& api = Llvm();
  const std::vector<Value> originals = Instructions(original);
  const std::vector<Value> copies = Instructions(copy);
  if (originals.size() != copies.size()) return false;

  absl::flat_hash_map<Use, Operand> counterparts;
  absl::flat_hash_set<Value> used;
  for (size_t i = 0; i < originals.size(); ++i) {
    const int operands = api.GetNumOperands(originals[i]);
    if (operands != api.GetNumOperands(copies[i])) return false;
    for (int index = 0; index < operands; ++index) {
      Value value = api.GetOperand(originals[i], index);
      if (!HasOrderedUses(value)) continue;
      counterparts[api.GetOperandUse(originals[i], index)] = {copies[i], index};
      used.insert(value);
    }
  }

  // The C API cannot sort a list of uses. But setting an operand, even to what it was, moves that
  // use to the front.
  std::vector<Operand> order;
  for (Value value : used) {
    order.clear();
    for (Use use = api.GetFirstUse(value); use; use = api.GetNextUse(use)) {
      if (const auto found = counterparts.find(use); found != counterparts.end())
        order.push_back(found->second);
    }
    for (const auto& [user, index] : std::views::reverse(order))
      api.SetOperand(user, index, api.GetOperand(user, index));
  }
  return true;
}

}  // namespace spotter::llvm
