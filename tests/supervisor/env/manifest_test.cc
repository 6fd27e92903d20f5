#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/io.h"
#include "supervisor/env/lookup.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::FieldsAre;
using ::testing::Pair;

class ManifestTest : public CleanTest {
 protected:
  ManifestTest() {
    for (const char* directory : {"first", "second"}) fs::create_directory(Path(directory));
    setenv("SPOTTER_PATH", (Path("first") + ":" + Path("second")).c_str(), 1);
  }
  ~ManifestTest() override { unsetenv("SPOTTER_PATH"); }

  // Writes the manifest of a program whose name is `program`.
  void Install(const std::string& file, const std::string& id,
               const std::string& program = "true") const {
    WriteFile(file, absl::StrCat(R"({"id": ")", id, R"(", "command": [")", program, R"("]})"));
  }

  static std::string Sample() {
    return Must(ReadFile(Runfile("tests/supervisor/env/manifest_v1.json")));
  }

  static std::vector<std::string> Ids() {
    std::vector<std::string> ids;
    for (const EnvironmentSpec& spec : ListEnvironments()) ids.push_back(spec.id);
    return ids;
  }

  static std::vector<std::string> Faults() {
    std::vector<std::string> summaries;
    for (const auto& fault : internal::ListRegistry().faults)
      summaries.push_back(ErrorOf(fault.error).summary());
    return summaries;
  }
};

TEST_F(ManifestTest, SampleOfVersionOneGivesEveryField) {
  WriteFile("first/sample.json", Sample());
  const std::string directory = fs::canonical(Path("first"));
  const EnvironmentSpec spec = Must(FindEnvironment("lab/sample-v0"));

  EXPECT_EQ(spec.description, "Orders the passes of Zoë's compiler");
  EXPECT_THAT(spec.program.command,
              ElementsAre(directory + "/service", "--table=" + directory + "/table.txt"));
  EXPECT_EQ(spec.program.directory, directory + "/work");
  EXPECT_EQ(spec.program.gpu_use, GpuUse::kOnDemand);
  EXPECT_THAT(spec.program.log_files, ElementsAre("trace.log"));
  EXPECT_THAT(spec.program.recorded_variables, ElementsAre("SAMPLE_MODE"));
  EXPECT_EQ(spec.benchmark, "benchmark://sample-cpu-v0/64");
  EXPECT_EQ(spec.cpu_dataset, "benchmark://sample-cpu-v0/");
  EXPECT_EQ(spec.cuda_dataset, "benchmark://sample-cuda-v0/");
  EXPECT_TRUE(spec.prepare_benchmark);
  EXPECT_EQ(spec.observation_space, "ir");
  EXPECT_EQ(spec.state_observation, "tree");
  EXPECT_FALSE(spec.derived_observations.empty());
  using enum RewardSpace::Goal;
  EXPECT_THAT(spec.rewards,
              ElementsAre(FieldsAre("size", "bytes", kMinimize, "bytes_O0", "bytes_Oz", false),
                          FieldsAre("flops", "flops", kMaximize, "", "", true)));
  EXPECT_EQ(spec.action_space, "tested");
  EXPECT_THAT(spec.action_aliases, ElementsAre(Pair("old", "new")));
  EXPECT_THAT(spec.parameters, ElementsAre(Pair("target", "x86")));
  EXPECT_FALSE(spec.deterministic);
  EXPECT_EQ(spec.compiler, "Sample");
  EXPECT_THAT(Must(spec.recipe),
              FieldsAre("safe", "shrink", "-Oz", "object", true,
                        ElementsAre(FieldsAre("inline.*", 2.5, ElementsAre(1, 4)),
                                    FieldsAre(".*", 1, ElementsAre(1))),
                        ElementsAre("fold,inline"), "link it"));
  const SpeedGoal speed = Must(spec.speed);
  EXPECT_THAT(speed.parameters, ElementsAre(Pair("goal", "speed")));
  EXPECT_EQ(speed.reward, "flops");
  EXPECT_EQ(speed.recipe.baseline, "hurry");
}

TEST_F(ManifestTest, ChoiceOfCompilerSelectsItsCase) {
  WriteFile("first/sample.json", Sample());
  for (const internal::LookupOptions& choice :
       {internal::LookupOptions{.compiler = "old"},
        internal::LookupOptions{.variables = {{"SAMPLE_COMPILER", "old"}}}}) {
    const EnvironmentSpec spec = Must(internal::LookUpEnvironment("lab/sample-v0", choice));
    EXPECT_THAT(spec.program.command, ElementsAre(EndsWith("/first/old_service")));
    EXPECT_EQ(spec.rewards.size(), 1);
    EXPECT_FALSE(spec.speed);
  }
}

TEST_F(ManifestTest, EditorsMarksAndCommentsChangeNothing) {
  WriteFile("first/SAMPLE.JSON",
            "\xEF\xBB\xBF// Mine.\r\n" + absl::StrReplaceAll(Sample(), {{"\n", "\r\n"}}));
  WriteFile("first/.#sample.json", "a lock");
  WriteFile("first/sample.json~", "a backup");
  EXPECT_EQ(Must(FindEnvironment("lab/sample-v0")).observation_space, "ir");
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(ManifestTest, RelativeCommandRunsFromTheManifestsDirectory) {
  fs::create_directory(Path("real"));
  fs::create_symlink(Runfile("tests/fakes/faulty_service"), Path("real/service"));
  WriteFile("real/count.json", R"({"id": "count-v0", "command": ["./service"], "gpu_use": "never",
      "observation_space": "count", "rewards": [{"name": "count", "goal": "maximize"}]})");
  fs::create_symlink(Path("real/count.json"), Path("second/link.json"));

  Environment environment = Must(Make("count-v0"));
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step(0)).reward, 1);
  EXPECT_TRUE(fs::equivalent(absl::StrCat("/proc/", environment.pid(), "/cwd"), Path("real")));
}

TEST_F(ManifestTest, BaseGivesTheFieldsThatAreLeftOut) {
  WriteFile("first/mine.json", R"([{"id": "b-v0", "base": "a-v0", "recipe": null},
      {"id": "a-v0", "base": "gcc-v0", "reward_space": "asm_size"}])");
  const EnvironmentSpec spec = Must(FindEnvironment("b-v0"));
  EXPECT_EQ(spec.program.command, Must(FindEnvironment("gcc-v0")).program.command);
  EXPECT_EQ(spec.rewards.front().name, "asm_size");
  EXPECT_FALSE(spec.recipe);
}

TEST_F(ManifestTest, BadFieldIsNamedWithItsFileAndHidesNoOtherManifest) {
  Install("first/good.json", "good-v0");
  const std::pair<std::string, std::string> cases[] = {
      {R"("description": "")", R"("command" is missing)"},
      {R"("command": "./service -x")", R"("command" takes a list, not "./service -x")"},
      {R"("command": ["a", 1])", R"("command[1]" takes a string, not 1)"},
      {R"("command": [""])", R"("command" starts with an empty string)"},
      {R"("comand": ["a"])", R"("comand" is unknown)"},
      {R"("command": ["a"], "command": ["b"])", R"("command" is given twice)"},
      {R"("command": ["a"], "address": "b:1")", R"("address" cannot go with a "command")"},
      {R"("version": 2, "novelty": 1)", R"("version" takes 1 in this release of Spotter, not 2)"},
      {R"("base": "gcc-v0", "gpu_use": "yes")", R"("gpu_use" takes "unknown" or "on-demand" or)"},
      {R"("base": "gcc-v0", "deterministic": "no")", R"("deterministic" takes true or false)"},
      {R"("base": "gcc-v0", "rewards": [{}])", R"("rewards[0].name" is missing)"},
      {R"("base": "gcc-v0", "rewards": [{"name": "a"}])", R"("speed.reward" names "Runtime")"},
      {R"("base": "gcc-v0", "reward_space": "joy")", R"("reward_space" names "joy")"},
      {R"("base": "gcc-v0", "parameters": {"n": 3})", R"("parameters.n" takes a string)"},
      {R"("base": "gcc-v0", "recipe": {"priors": [{"pattern": "["}]})",
       R"("recipe.priors[0].pattern" is no regular expression)"},
      {R"("base": "gcc-v0", "recipe": {"priors": [{"pattern": "a", "counts": [1, 0]}]})",
       R"("recipe.priors[0].counts[1]" takes a whole number from 1)"},
      {R"("base": "gcc-v0", "recipe": {"priors": [{"pattern": "a", "weight": -1}]})",
       R"("recipe.priors[0].weight" takes a number from 0, not -1)"},
      {R"("base": "gcc-v0", "for_compiler": {"9": {"speed": 1}})",
       R"("for_compiler.9.speed" takes an object)"},
      {R"("base": "none-v0")", R"("base" names "none-v0", which is no environment)"},
      {R"("base": "bad-v0")", "whose bases form a cycle"},
  };
  for (const auto& [fields, words] : cases) {
    const std::string file = WriteFile("first/bad.json", R"({"id": "bad-v0", )" + fields + "}");
    const ServiceError error = ErrorOf(FindEnvironment("bad-v0"));
    EXPECT_THAT(error, Is(ServiceError::USAGE, words));
    EXPECT_THAT(error.summary(), StartsWith(file + ": "));
    EXPECT_THAT(Ids(), AllOf(Contains("good-v0"), Not(Contains("bad-v0"))));
  }
}

TEST_F(ManifestTest, FileWithNoIdIsNamedInTheErrorForAnUnknownId) {
  Install("first/good.json", "good-v0");
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty input"},
      {"{\n\"id\": 'bad-v0'}", "line 2, column 7"},
      {R"({"id": "bad-v0",})", "no comma before a closing bracket"},
      {std::string("\xFF\xFE{\0}\0", 6), "Save it as UTF-8"},
      {"\"bad-v0\"", "a manifest is a JSON object"},
      {R"({"command": ["a"]})", R"("id" is missing)"},
      {R"({"id": "bad v0", "command": ["a"]})", R"("id" takes a name such as)"},
      {std::string(100'000, '['), "unexpected end of input"},
      {std::string(2 << 20, ' '), "over 1 MiB"},
  };
  for (const auto& [text, words] : cases) {
    const std::string file = WriteFile("first/bad.json", text);
    EXPECT_THAT(ErrorOf(FindEnvironment("bad-v0")).hint(),
                AllOf(HasSubstr("good-v0"), HasSubstr(file + ": "), HasSubstr(words)));
  }
}

TEST_F(ManifestTest, FifoAndBrokenLinkAreReportedWithoutBlocking) {
  ASSERT_EQ(mkfifo(Path("first/fifo.json").c_str(), 0600), 0);
  fs::create_symlink(Path("gone"), Path("first/link.json"));
  EXPECT_THAT(Faults(), ElementsAre(EndsWith("fifo.json: it is not a regular file"),
                                    EndsWith("link.json: No such file or directory")));
}

TEST_F(ManifestTest, EarlierDirectoryWinsButOneDirectoryCannotRepeatAnId) {
  Install("first/a.json", "twice-v0", "one");
  Install("second/a.json", "twice-v0", "two");
  EXPECT_THAT(Must(FindEnvironment("twice-v0")).program.command, ElementsAre("one"));
  EXPECT_THAT(Faults(), ElementsAre(ContainsRegex("second/a.json: .*duplicate.*first/a.json")));

  Install("first/b.json", "twice-v0");
  EXPECT_THAT(ErrorOf(FindEnvironment("twice-v0")).summary(),
              ContainsRegex("first/a.json: .*duplicate.*first/b.json"));
}

TEST_F(ManifestTest, ManifestReplacesNeitherABuiltInNorARegisteredEnvironment) {
  const std::string id = absl::StrCat("registered-v", ListEnvironments().size());
  Install("first/gcc.json", "gcc-v0");
  Install("first/registered.json", id);
  Must(Register({.id = id, .program = {.command = {"mine"}}}));

  EXPECT_EQ(Must(FindEnvironment("gcc-v0")).compiler, "GCC");
  EXPECT_THAT(Must(FindEnvironment(id)).program.command, ElementsAre("mine"));
  EXPECT_THAT(Faults(), ElementsAre(EndsWith("by Spotter itself"), EndsWith("by this program")));
}

TEST_F(ManifestTest, CurrentDirectoryIsNeverSearched) {
  Install("here/a.json", "here-v0");
  Install("here/share/spotter/environments/a.json", "here-v0");
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    fs::current_path(Path("here"));
    setenv("SPOTTER_PATH", ":.:", 1);
    EXPECT_THAT(ErrorOf(FindEnvironment("here-v0")).hint(),
                HasSubstr("\".\" in SPOTTER_PATH: it is not an absolute path"));
  })));
}

TEST_F(ManifestTest, OwnPrefixAndThatOfThePythonOnPathAreSearched) {
  Install("prefix/share/spotter/environments/a.json", "prefix-v0");
  Install("venv/share/spotter/environments/a.json", "venv-v0", "${python}");
  const std::string python = WriteFile("venv/bin/python3", "");
  WriteFile("venv/lib/python3.12/site-packages/mine-1.dist-info/entry_points.txt",
            "[console_scripts]\nother-v0 = a:b\n\n[gym_spotter.environments]\npoint-v0 = a:B\n");
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    setenv("SPOTTER_LIBEXEC", Path("prefix/libexec/spotter").c_str(), 1);
    setenv("PATH", Path("venv/bin").c_str(), 1);
    EXPECT_THAT(Ids(), AllOf(Contains("prefix-v0"), Not(Contains("other-v0"))));
    EXPECT_THAT(Must(FindEnvironment("venv-v0")).program.command, ElementsAre(python));
    EXPECT_THAT(Must(FindEnvironment("point-v0")).program.command,
                AllOf(Contains(python), Contains("a:B")));
  })));
}

// A lookup skips these checks for the built-in manifests.
TEST_F(ManifestTest, BuiltInManifestsAreWellFormed) {
  EXPECT_THAT(Faults(), IsEmpty());
  for (const EnvironmentSpec& spec : ListEnvironments()) {
    for (const TuningRecipe& recipe :
         {spec.recipe.value_or(TuningRecipe()), spec.speed.value_or(SpeedGoal()).recipe}) {
      for (const TuningRecipe::Prior& prior : recipe.priors)
        EXPECT_TRUE(RE2(prior.pattern).ok()) << prior.pattern;
    }
  }
  const EnvironmentSpec old =
      Must(internal::LookUpEnvironment("llvm-ic-v0", {.compiler = "compiler_gym"}));
  EXPECT_THAT(old.program.command, ElementsAre(EndsWith("/llvm10-service")));
  EXPECT_EQ(old.rewards.front().name, "IrInstructionCountOz");
}

}  // namespace
}  // namespace spotter::test
