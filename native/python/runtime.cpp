#include <unistd.h>

#include "python/bindings.h"
#include "runtime/task_queue.h"

namespace feedline {
namespace {

// A forked child leaves the queue alone: it would wait for threads that it doesn't have.
std::shared_ptr<TaskQueue> new_queue(size_t spare) {
  return {new TaskQueue(spare), [process = getpid()](TaskQueue* queue) {
            if (getpid() == process) delete queue;
          }};
}

void bind(nb::module_& module) {
  nb::class_<LazyBatch>(module, "LazyBatch")
      .def_ro("seconds", &LazyBatch::seconds)
      .def("share", [](LazyBatch& self) {
        auto [array, capsule] = new_arrow_array();
        return unlocked([&] { return self.get(); })->share(array), capsule;
      });
  nb::class_<Task>(module, "Task")
      .def_prop_ro("has_failed", [](const Task& self) { return bool(self.failure()); })
      .def("raise_python_error", [](const Task& self) {
        try {
          if (self.failure()) std::rethrow_exception(self.failure());
        } catch (const nb::python_error& error) {
          throw nb::python_error(error);  // A copy, since other tasks may have the same.
        } catch (...) {
        }
      });
  nb::class_<Lane>(module, "Lane").def(nb::new_([](int64_t order) {
    return std::make_shared<Lane>(order);
  }));
  nb::class_<TaskQueue>(module, "TaskQueue")
      .def(nb::new_(&new_queue))
      .def("add", [](TaskQueue& self, Lane& lane,
                     Task& task) { self.add(lane.shared_from_this(), task.shared_from_this()); })
      .def("ring", &TaskQueue::ring)
      .def("serve", &TaskQueue::serve, nb::call_guard<nb::gil_scoped_release>())
      .def("wait",
           [](TaskQueue& self, const Task& task, double seconds, bool helps) {
             if (self.is_done(task)) return true;
             return unlocked([&] { return self.wait(task, seconds, helps), self.is_done(task); });
           })
      .def("count_waiters", &TaskQueue::count_waiters)
      .def("close", &TaskQueue::close);
}

const Binding binding(bind, true);

}  // namespace
}  // namespace feedline
