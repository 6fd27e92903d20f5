#include "service/llvm/features.h"

#include <algorithm>
#include <functional>

#include "service/llvm/walk.h"

namespace spotter::llvm {
namespace {

constexpr Opcode kInstCountOrder[] = {
    // clang-format off
    kRet, kBr, kSwitch, kIndirectBr, kInvoke, kResume, kUnreachable, kCleanupRet, kCatchRet,
    kCatchSwitch, kCallBr, kFNeg, kAdd, kFAdd, kSub, kFSub, kMul, kFMul, kUDiv, kSDiv, kFDiv, kURem,
    kSRem, kFRem, kShl, kLShr, kAShr, kAnd, kOr, kXor, kAlloca, kLoad, kStore, kGetElementPtr,
    kFence, kAtomicCmpXchg, kAtomicRmw, kTrunc, kZExt, kSExt, kFpToUi, kFpToSi, kUiToFp, kSiToFp,
    kFpTrunc, kFpExt, kPtrToInt, kIntToPtr, kBitCast, kAddrSpaceCast, kCleanupPad, kCatchPad, kICmp,
    kFCmp, kPhi, kCall, kSelect, kUserOp1, kUserOp2, kVaArg, kExtractElement, kInsertElement,
    kShuffleVector, kExtractValue, kInsertValue, kLandingPad, kFreeze,
    // clang-format on
};
static_assert(3 + std::size(kInstCountOrder) == kInstCountSize);

// Counts incoming edges, so a switch with two cases that lead to `block` counts twice. Stops at
// three, because no feature tells larger counts apart.
int CountPredecessors(Block block) {
  const Api& api = Llvm();
  int count = 0;
  for (Use use = api.GetFirstUse(api.BasicBlockAsValue(block)); use && count < 3;
       use = api.GetNextUse(use))
    count += api.IsAInstruction(api.GetUser(use)) != nullptr;
  return count;
}

class AutophaseCounter {
 public:
  explicit AutophaseCounter(const OpcodeCounts& counts) : counts_(counts) {}

  void Visit(Block block) {
    int size = 0;
    int phis = 0;
    int phi_arguments = 0;
    ForEachInstruction(block, [&](Value instruction) {
      ++size;
      const int opcode = OpcodeOf(api_, instruction);
      Visit(instruction, opcode);
      if (opcode != kPhi) return;
      ++phis;
      phi_arguments += api_.GetNumOperands(instruction);
    });
    small_blocks_ += size < 15;
    medium_blocks_ += size >= 15 && size <= 500;
    ++(phis == 0 ? no_phis_ : phis <= 3 ? few_phis_ : many_phis_);
    many_phi_arguments_ += phi_arguments > 5;
    few_phi_arguments_ += phi_arguments >= 1 && phi_arguments <= 5;
    phi_arguments_ += phi_arguments;

    Value terminator = api_.GetBasicBlockTerminator(block);
    const unsigned successors = api_.GetNumSuccessors(terminator);
    edges_ += successors;
    for (unsigned i = 0; successors > 1 && i < successors; ++i)
      critical_edges_ += CountPredecessors(api_.GetSuccessor(terminator, i)) > 1;
    unconditional_branches_ += successors == 1 && OpcodeOf(api_, terminator) == kBr;
    ++shapes_[CountPredecessors(block)][std::min(successors, 3U)];
  }

  AutophaseVector Features() const {
    const auto in = [&](int edges) {
      return shapes_[edges][0] + shapes_[edges][1] + shapes_[edges][2] + shapes_[edges][3];
    };
    const auto out = [&](int edges) {
      return shapes_[0][edges] + shapes_[1][edges] + shapes_[2][edges] + shapes_[3][edges];
    };
    AutophaseVector features{};
    auto* next = features.begin();
    const auto add = [&](std::initializer_list<int64_t> more) {
      next = std::ranges::copy(more, next).out;
    };
    const auto add_each = [&](std::initializer_list<Opcode> opcodes) {
      for (const Opcode opcode : opcodes) *next++ = counts_.by_opcode[opcode];
    };
    add({many_phi_arguments_, few_phi_arguments_});
    add({in(1), shapes_[1][1], shapes_[1][2], out(1), in(2), shapes_[2][1], shapes_[2][2], out(2),
         in(3)});
    add({few_phis_, many_phis_, no_phis_, few_phis_ + many_phis_});
    add({counts_.Of({kBr}), integer_calls_, critical_edges_, edges_});
    add({constants_32_, constants_64_, zeroes_, ones_, unconditional_branches_,
         binary_with_constant_});
    add_each({kAShr, kAdd, kAlloca, kAnd});
    add({medium_blocks_, small_blocks_});
    add_each({kBitCast, kBr, kCall, kGetElementPtr, kICmp, kLShr, kLoad, kMul, kOr, kPhi, kRet,
              kSExt, kSelect, kShl, kStore, kSub, kTrunc, kXor, kZExt});
    add({counts_.blocks, counts_.instructions,
         counts_.Of({kGetElementPtr, kLoad, kStore, kCall, kInvoke, kAlloca}), /*functions=*/1,
         phi_arguments_});
    add({casts_ + counts_.Of({kAlloca, kLoad, kVaArg, kExtractValue, kFNeg})});
    return features;
  }

 private:
  void Visit(Value instruction, int opcode) {
    casts_ += (opcode >= kTrunc && opcode <= kBitCast) || opcode == kAddrSpaceCast;
    bool has_constant = false;
    for (int i = 0, count = api_.GetNumOperands(instruction); i < count; ++i) {
      Value operand = api_.GetOperand(instruction, i);
      if (!api_.IsAConstant(operand)) continue;
      has_constant = true;
      VisitConstant(operand);
    }
    binary_with_constant_ += has_constant && opcode >= kAdd && opcode <= kXor;
    if (opcode == kSwitch && api_.GetSwitchCaseValue) {
      for (unsigned i = 1; i < api_.GetNumSuccessors(instruction); ++i)
        VisitConstant(api_.GetSwitchCaseValue(instruction, i));
    }
    if (opcode != kCall) return;
    Value callee = api_.GetCalledValue(instruction);
    Type type = api_.GetCalledFunctionType(instruction);
    integer_calls_ += api_.IsAFunction(callee) && api_.GlobalGetValueType(callee) == type &&
                      api_.GetTypeKind(api_.GetReturnType(type)) == kIntegerTypeKind;
  }

  void VisitConstant(Value constant) {
    Type type = api_.TypeOf(constant);
    if (!api_.IsAConstantInt(constant) || api_.GetTypeKind(type) != kIntegerTypeKind) return;
    const unsigned width = api_.GetIntTypeWidth(type);
    constants_32_ += width == 32;
    constants_64_ += width == 64;
    zeroes_ += api_.IsNull(constant);
    ones_ += width <= 64 ? api_.ConstIntGetZExtValue(constant) == 1
                         : constant == api_.ConstInt(type, 1, false);
  }

  const Api& api_ = Llvm();
  const OpcodeCounts& counts_;
  // shapes_[i][j] counts the blocks with i predecessors and j successors. 3 means three or more.
  std::array<std::array<int64_t, 4>, 4> shapes_{};
  int64_t small_blocks_ = 0;
  int64_t medium_blocks_ = 0;
  int64_t no_phis_ = 0;
  int64_t few_phis_ = 0;
  int64_t many_phis_ = 0;
  int64_t few_phi_arguments_ = 0;
  int64_t many_phi_arguments_ = 0;
  int64_t phi_arguments_ = 0;
  int64_t edges_ = 0;
  int64_t critical_edges_ = 0;
  int64_t unconditional_branches_ = 0;
  int64_t integer_calls_ = 0;
  int64_t binary_with_constant_ = 0;
  int64_t casts_ = 0;
  int64_t constants_32_ = 0;
  int64_t constants_64_ = 0;
  int64_t zeroes_ = 0;
  int64_t ones_ = 0;
};

}  // namespace

void OpcodeCounts::Add(const OpcodeCounts& other) {
  instructions += other.instructions;
  blocks += other.blocks;
  std::ranges::transform(by_opcode, other.by_opcode, by_opcode.begin(), std::plus());
}

int64_t OpcodeCounts::Of(std::initializer_list<Opcode> opcodes) const {
  int64_t sum = 0;
  for (const Opcode opcode : opcodes) sum += by_opcode[opcode];
  return sum;
}

std::vector<int64_t> ToInstCount(const OpcodeCounts& counts, int64_t functions) {
  std::vector<int64_t> features = {counts.instructions, counts.blocks, functions};
  for (const Opcode opcode : kInstCountOrder) features.push_back(counts.by_opcode[opcode]);
  return features;
}

AutophaseVector CountAutophase(Value function, const OpcodeCounts& counts) {
  AutophaseCounter counter(counts);
  ForEachBlock(function, [&](Block block) { counter.Visit(block); });
  return counter.Features();
}

}  // namespace spotter::llvm
