// A flat list of operations, each of which makes one column from earlier ones.
#pragma once

#include <optional>

#include "program/operation.h"

namespace feedline {

struct Instruction {
  enum Action : int { kOperation, kRead, kRowNumbers, kOutside };
  Action action;
  // The one to run. `kRead` has a batch, a column and a type as its settings. Of `kOutside`, the
  // caller gives the result.
  const Operation* operation;
  std::vector<size_t> inputs;
  std::vector<Setting> settings;
  // The lists and picks, innermost first, by which the inputs' rows lead back to the batch's.
  std::vector<size_t> way_up;
  // A condition, found after `guard_height` of those. Where it is not true, no row is bad.
  std::optional<size_t> guard;
  size_t guard_height;
  bool is_check;  // Whether it works for a layout. The time of those is told apart.
};

class Program {
 public:
  // Returns the number of its result.
  size_t add(Instruction instruction);
  // Makes a result outlive its last use by an instruction.
  void keep(size_t result) { last_uses_.at(result) = SIZE_MAX; }
  const std::vector<Instruction>& instructions() const { return instructions_; }

 private:
  friend class Run;
  std::vector<Instruction> instructions_;
  std::vector<size_t> last_uses_;
};

// A row of the batch that can't be computed.
struct Failure {
  size_t instruction;
  int64_t row;
  std::string reason;
};

// One pass of a program over some batches. Any of them may have a single row that stands for all.
class Run {
 public:
  Run(const Program& program, int64_t rows);

  std::vector<Shared<ArrowBatch>> batches;

  // Goes on to the next instruction that is `kOutside`, or to the end. Throws `Failure`.
  void advance();
  bool is_done() const { return next_ == results_.size(); }
  double check_seconds() const { return check_seconds_; }
  size_t next() const { return next_; }
  const Column& result(size_t number) const { return results_.at(number); }

  void release_results() { std::fill(results_.begin(), results_.end(), Column()); }

  // The next instruction's inputs, all of one size. With `guarded`, null where the guard is false.
  std::vector<Column> inputs(bool guarded) const;
  // Takes the next instruction's result, and moves on.
  void give(Column result);
  // The batch's row for a row of the next instruction's inputs.
  int64_t row_of(int64_t row, size_t height = SIZE_MAX) const;

 private:
  Column compute(const Instruction& instruction);
  bool nulls_are_zeros(size_t result) const;

  const Program& program_;
  int64_t rows_;
  std::vector<Column> results_;
  Columns given_;
  size_t next_ = 0;
  double check_seconds_ = 0;
};

}  // namespace feedline
