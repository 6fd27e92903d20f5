#include "service/llvm/image.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "service/llvm/walk.h"

namespace spotter::llvm {
namespace {

// Calls `visit` with each instruction and each index of an operand, in the module's order.
template <typename Visit>
void ForEachOperand(ModuleRef module, const Visit& visit) {
  const Api& api = Llvm();
  ForEachFunction(module, [&](Value function) {
    ForEachBlock(function, [&](Block block) {
      ForEachInstruction(block, [&](Value user) {
        for (int index = 0, count = api.GetNumOperands(user); index < count; ++index)
          visit(user, index);
      });
    });
  });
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

void SaveUseOrder(ModuleRef module, ModuleImage& image) {
  const Api& api = Llvm();
  absl::flat_hash_map<Use, uint32_t> numbers;
  absl::flat_hash_set<Value> shared;
  uint32_t count = 0;
  ForEachOperand(module, [&](Value user, int index) {
    const uint32_t number = count++;
    Value value = api.GetOperand(user, index);
    if (!HasOrderedUses(value) || !api.GetNextUse(api.GetFirstUse(value))) return;
    numbers[api.GetOperandUse(user, index)] = number;
    shared.insert(value);
  });
  image.set_operand_count(count);
  for (Value value : shared) {
    for (Use use = api.GetFirstUse(value); use; use = api.GetNextUse(use)) {
      if (const auto found = numbers.find(use); found != numbers.end())
        image.add_use_order(found->second);
    }
  }
  std::ranges::reverse(*image.mutable_use_order());
}

bool RestoreUseOrder(const ModuleImage& image, ModuleRef module) {
  const Api& api = Llvm();
  std::vector<std::pair<Value, int>> operands;
  ForEachOperand(module, [&](Value user, int index) { operands.emplace_back(user, index); });
  if (operands.size() != image.operand_count()) return false;
  for (const uint32_t number : image.use_order()) {
    if (number >= operands.size()) return false;
    // The C API cannot sort a list of uses. But setting an operand, even to what it was, moves that
    // use to the front.
    const auto& [user, index] = operands[number];
    api.SetOperand(user, index, api.GetOperand(user, index));
  }
  return true;
}

void SaveIntrinsics(ModuleRef module, ModuleImage& image) {
  const Api& api = Llvm();
  int position = -1;
  ForEachFunction(module, [&](Value function) {
    ++position;
    if (api.GetIntrinsicID(function) == 0) return;
    for (int index = kWholeFunction; index <= api.CountParams(function); ++index) {
      ModuleImage::IntrinsicAttributes& saved = *image.add_intrinsics();
      saved.set_function(position);
      saved.set_index(index);
      for (Attribute attribute : NumberedAttributes(function, index)) {
        saved.add_kinds(api.GetEnumAttributeKind(attribute));
        saved.add_values(api.GetEnumAttributeValue(attribute));
      }
    }
  });
}

bool RestoreIntrinsics(const ModuleImage& image, ModuleRef module, Context context) {
  const Api& api = Llvm();
  std::vector<Value> functions;
  ForEachFunction(module, [&](Value function) { functions.push_back(function); });
  for (const ModuleImage::IntrinsicAttributes& saved : image.intrinsics()) {
    if (static_cast<size_t>(saved.function()) >= functions.size() ||
        saved.kinds_size() != saved.values_size())
      return false;
    Value function = functions[saved.function()];
    for (Attribute usual : NumberedAttributes(function, saved.index()))
      api.RemoveEnumAttributeAtIndex(function, saved.index(), api.GetEnumAttributeKind(usual));
    for (int i = 0; i < saved.kinds_size(); ++i) {
      api.AddAttributeAtIndex(function, saved.index(),
                              api.CreateEnumAttribute(context, saved.kinds(i), saved.values(i)));
    }
  }
  return true;
}

}  // namespace

void SaveWhatBitcodeLoses(ModuleRef module, ModuleImage& image) {
  SaveUseOrder(module, image);
  SaveIntrinsics(module, image);
}

bool RestoreWhatBitcodeLoses(const ModuleImage& image, ModuleRef module, Context context) {
  return RestoreUseOrder(image, module) && RestoreIntrinsics(image, module, context);
}

}  // namespace spotter::llvm
