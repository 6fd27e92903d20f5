#include "service/llvm/passes.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "service/llvm/module.h"

namespace spotter::llvm {
namespace {

// CompilerGym's passes in its order, without those that were removed before LLVM 14.
constexpr std::string_view kCompilerGymPasses =
    "add-discriminators adce aggressive-instcombine alignment-from-assumptions always-inline "
    "argpromotion attributor bdce break-crit-edges simplifycfg callsite-splitting "
    "called-value-propagation canonicalize-aliases consthoist constmerge coro-cleanup "
    "coro-early coro-elide coro-split correlated-propagation cross-dso-cfi deadargelim dce dse "
    "reg2mem div-rem-pairs early-cse<memssa> early-cse elim-avail-extern ee-instrument "
    "flatten-cfg float2int forceattrs inline insert-gcov-profiling gvn-hoist gvn globaldce "
    "globalopt globalsplit guard-widening hotcoldsplit ipsccp indvars irce infer-address-spaces "
    "inferattrs inject-tli-mappings instsimplify instcombine instnamer jump-threading lcssa "
    "licm libcalls-shrinkwrap load-store-vectorizer loop-data-prefetch loop-deletion "
    "loop-distribute loop-fusion loop-guard-widening loop-idiom loop-instsimplify "
    "loop-interchange loop-load-elim loop-predication loop-reroll loop-rotate loop-simplifycfg "
    "loop-simplify loop-sink loop-reduce loop-unroll-and-jam loop-unroll loop-vectorize "
    "loop-versioning-licm loop-versioning lower-atomic lower-constant-intrinsics lower-expect "
    "lower-guard-intrinsic lower-invoke lower-matrix-intrinsics lower-switch "
    "lower-widenable-condition memcpyopt mergefunc mergeicmps mldst-motion sancov-module "
    "name-anon-globals nary-reassociate newgvn pgo-memop-opt partial-inliner "
    "partially-inline-libcalls ee-instrument<post-inline> function-attrs mem2reg reassociate "
    "redundant-dbg-inst-elim rpo-function-attrs rewrite-statepoints-for-gc sccp slp-vectorizer "
    "sroa scalarizer separate-const-offset-from-gep simple-loop-unswitch sink "
    "speculative-execution slsr strip-dead-prototypes strip-debug-declare strip-nondebug strip "
    "tailcallelim mergereturn ";

// Pipelines and passes that CompilerGym lacks.
constexpr std::string_view kFurtherPasses =
    "default<Oz> default<Os> default<O2> default<O3> gvn-sink constraint-elimination "
    "vector-combine "
    "iroutliner simplifycfg<hoist-common-insts;sink-common-insts> "
    "simplifycfg<switch-to-lookup;forward-switch-cond;no-keep-loops> "
    "simplifycfg<bonus-inst-threshold=0> "
    "simplifycfg<switch-range-to-icmp;hoist-common-insts;sink-common-insts;no-keep-loops> "
    "instcombine<verify-fixpoint>";

// The "safe" action space omits passes that change the program's meaning, add instrumentation, only
// touch metadata, lower constructs that C and C++ never produce, or abort on purpose.
constexpr char kUnsafePasses[] =
    "lower-(?:atomic|invoke)|sancov-module|insert-gcov-profiling|ee-instrument.*|cross-dso-cfi|"
    "rewrite-statepoints-for-gc|strip(?:-debug-declare|-nondebug)?|redundant-dbg-inst-elim|"
    "add-discriminators|instnamer|name-anon-globals|coro-.*|.*guard.*|lower-widenable-condition|"
    "lower-matrix-intrinsics|instcombine<verify-fixpoint>";

// Other spellings of some passes. Each is tried first, and the plain name if LLVM rejects it.
constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    // From LLVM 18, plain instcombine aborts if one iteration does not reach a fixed point.
    {"instcombine", "instcombine<no-verify-fixpoint>"},
    // Within a list of passes, plain licm gets no MemorySSA and aborts.
    {"licm", "function(loop-mssa(licm))"},
    {"loop-guard-widening", "function(loop(guard-widening))"},
    // LLVM 14's spellings.
    {"flatten-cfg", "flattencfg"},
    {"lower-atomic", "loweratomic"},
    {"lower-invoke", "lowerinvoke"},
    {"lower-switch", "lowerswitch"},
};

std::vector<Pass> Available(std::string_view names, Module& empty) {
  std::vector<Pass> passes;
  for (const std::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty())) {
    const auto* other =
        std::ranges::find(kSpellings, name, [](const auto& entry) { return entry.first; });
    for (const std::string_view pipeline :
         {other == std::end(kSpellings) ? name : other->second, name}) {
      if (!empty.Run(JoinPipelines({std::string(pipeline)})).ok()) continue;
      passes.push_back({std::string(name), std::string(pipeline)});
      break;
    }
  }
  return passes;
}

std::vector<PassList> Discover() {
  const std::unique_ptr<Module> empty = *Module::Parse("", "empty");
  const std::vector<Pass> usual = Available(kCompilerGymPasses, *empty);
  std::vector<Pass> all = usual;
  std::ranges::move(Available(kFurtherPasses, *empty), std::back_inserter(all));
  std::vector<Pass> safe = all;
  const RE2 unsafe(kUnsafePasses);
  std::erase_if(safe, [&](const Pass& pass) { return RE2::FullMatch(pass.name, unsafe); });
  return {{"PassesAll", usual}, {"safe", safe}, {"everything", all}};
}

}  // namespace

const std::vector<PassList>& PassLists() {
  static const auto* const lists = new std::vector(Discover());
  return *lists;
}

std::string JoinPipelines(const std::vector<std::string>& pipelines) {
  // Some passes use an analysis only if it is cached. A single step starts with none cached, so the
  // joined pipeline must discard them between passes.
  return absl::StrCat(
      "module(", pipelines.empty() ? "no-op-module" : absl::StrJoin(pipelines, ",invalidate<all>,"),
      ")");
}

}  // namespace spotter::llvm
