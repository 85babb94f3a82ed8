#include "program/program.h"

#include <algorithm>
#include <chrono>

namespace feedline {
namespace {

template <class Visit>
void each_use(const Instruction& instruction, Visit visit) {
  for (size_t used : instruction.inputs) visit(used);
  for (size_t used : instruction.way_up) visit(used);
  if (instruction.guard) visit(*instruction.guard);
}

int64_t common_size(const Columns& inputs) {
  int64_t size = 1;
  for (const Column& input : inputs) {
    if (input.size != 1 && size != 1 && input.size != size) {
      throw std::invalid_argument("columns differ in size");
    }
    if (input.size != 1) size = input.size;
  }
  return size;
}

// An input whose picks all the others share, apart from single rows.
const Column* shared_picks(const Columns& inputs) {
  const Column* found = nullptr;
  for (const Column& input : inputs) {
    if (input.size == 1) continue;
    if (input.storage != Storage::kPicked) return nullptr;
    if (found && (found->data != input.data || found->child().size != input.child().size)) {
      return nullptr;
    }
    found = &input;
  }
  return found;
}

Columns viewed(const std::vector<Column>& columns) { return {columns.begin(), columns.end()}; }

Column applied(const Instruction& instruction, const Columns& inputs,
               bool nulls_are_zeros = false) {
  const Operation& operation = *instruction.operation;
  if (operation.inputs == Inputs::kWhole) return operation.run({inputs, instruction.settings, 0});
  if (const Column* picks = shared_picks(inputs)) {
    Columns dictionaries;
    for (const Column& input : inputs)
      dictionaries.push_back(input.size == 1 ? input : input.child());
    try {
      return picked(applied(instruction, dictionaries),
                    std::static_pointer_cast<const int64_t>(picks->data), picks->size);
    } catch (const BadRow&) {  // No row may pick the bad entry, so try the rows themselves.
    }
  }
  const int64_t size = common_size(inputs);
  auto suits = [&](const Column& input) {
    return input.storage != Storage::kPicked &&
           (input.size == size || operation.inputs != Inputs::kEqual);
  };
  if (operation.inputs == Inputs::kIndirect || std::all_of(inputs.begin(), inputs.end(), suits)) {
    return operation.run({inputs, instruction.settings, size, nulls_are_zeros});
  }
  std::vector<Column> copies;
  for (const Column& input : inputs) {
    copies.push_back(operation.inputs == Inputs::kEqual ? repeated(input, size) : unpicked(input));
  }
  return operation.run({viewed(copies), instruction.settings, size});
}

}  // namespace

size_t Program::add(Instruction instruction) {
  const size_t number = instructions_.size();
  each_use(instruction,
           [&](size_t used) { last_uses_[used] = std::max(last_uses_.at(used), number); });
  instructions_.push_back(std::move(instruction));
  last_uses_.push_back(number);
  return number;
}

Run::Run(const Program& program, int64_t rows)
    : program_(program), rows_(rows), results_(program.instructions_.size()) {}

void Run::advance() {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> checking_since;
  auto time = [&](bool is_check) {
    if (is_check == checking_since.has_value()) return;
    const auto now = Clock::now();
    if (!is_check) check_seconds_ += std::chrono::duration<double>(now - *checking_since).count();
    checking_since = is_check ? std::optional(now) : std::nullopt;
  };
  while (!is_done() && program_.instructions_[next_].action != Instruction::kOutside) {
    time(program_.instructions_[next_].is_check);
    try {
      give(compute(program_.instructions_[next_]));
    } catch (BadRow& bad) {
      throw Failure{next_, row_of(bad.row), std::move(bad.reason)};
    }
  }
  time(false);
}

Column Run::compute(const Instruction& instruction) {
  if (instruction.action == Instruction::kRowNumbers) {
    return each_row<int64_t>(rows_, {}, [](int64_t row) { return row; });
  }
  given_.clear();
  if (instruction.action == Instruction::kRead) {
    const Call call{given_, instruction.settings, 0};
    return batches.at(call.integer(0))
        ->column(call.integer(1), *call.setting<Shared<ArrowType>>(2));
  }
  for (size_t input : instruction.inputs) given_.push_back(results_[input]);
  try {
    return applied(instruction, given_, !given_.empty() && nulls_are_zeros(instruction.inputs[0]));
  } catch (const BadRow&) {
    if (!instruction.guard) throw;
  }
  return applied(instruction, viewed(inputs(true)));
}

bool Run::nulls_are_zeros(size_t result) const {
  const Instruction& maker = program_.instructions_[result];
  return maker.action == Instruction::kRead &&
         batches[std::get<int64_t>(maker.settings[0])]->nulls_are_zeros;
}

std::vector<Column> Run::inputs(bool guarded) const {
  const Instruction& instruction = program_.instructions_.at(next_);
  std::vector<Column> inputs;
  for (size_t input : instruction.inputs) inputs.push_back(results_[input]);
  const int64_t size = common_size(viewed(inputs));
  for (Column& input : inputs) input = repeated(std::move(input), size);
  if (!guarded || !instruction.guard) return inputs;

  const Column guard = unpicked(results_[*instruction.guard]);
  auto passes = [&, flags = guard.expect(Storage::kBool).values<bool>()](int64_t row) {
    return row < guard.size && guard.validity()[row] && flags[row];
  };
  // What is computed once for all rows is needed if any row needs it.
  const size_t height = instruction.guard_height;
  const bool is_once = (height ? results_[instruction.way_up.at(height - 1)].size : size) == 1;
  const bool any = first_bad(guard.size, {}, passes) >= 0;
  auto needed = allocate<uint8_t>(size);
  for (int64_t row = 0; row < size; ++row) {
    needed.get()[row] = is_once || guard.size == 1 ? any : passes(row_of(row, height));
  }
  for (Column& input : inputs) input = blanked(input, needed);
  return inputs;
}

void Run::give(Column result) {
  results_.at(next_) = std::move(result);
  each_use(program_.instructions_[next_], [&](size_t used) {
    if (program_.last_uses_[used] == next_) results_[used] = {};
  });
  ++next_;
}

int64_t Run::row_of(int64_t row, size_t height) const {
  const std::vector<size_t>& way_up = program_.instructions_.at(next_).way_up;
  for (size_t i = 0; i < std::min(height, way_up.size()); ++i) {
    const Column way = unpicked(results_[way_up[i]]);
    if (way.size == 0) return 0;
    row = way.storage == Storage::kList ? way.owner_of(row)
                                        : way.expect(Storage::kInt64).values<int64_t>()[row];
  }
  return row;
}

}  // namespace feedline
