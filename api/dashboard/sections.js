// The parts of the dashboard, and who may see each.
//
// `list(query)` and `one(id)` make a view, which has:
//   title, render(query, error)
//   load, close          optional; poller.js describes `load`
//   showsErrors          if it draws what `load` throws by itself
//   restartsWithQuery    if a new query needs a new view
import { maySeePools, maySeeTasks } from "./session.js";
import { handlersView } from "./view_handlers.js";
import { nodesView } from "./view_nodes.js";
import { poolView } from "./view_pool.js";
import { poolsView } from "./view_pools.js";
import { schedulesView } from "./view_schedules.js";
import { taskView } from "./view_task.js";
import { tasksView } from "./view_tasks.js";

export const SECTIONS = [
  { name: "pools", title: "Pools", isAllowed: maySeePools, list: poolsView, one: poolView },
  { name: "tasks", title: "Tasks", isAllowed: maySeeTasks, list: tasksView, one: taskView },
  { name: "handlers", title: "Handlers", isAllowed: () => maySeePools() || maySeeTasks(), list: handlersView },
  { name: "schedules", title: "Schedules", isAllowed: maySeePools, list: schedulesView },
  { name: "nodes", title: "Nodes", isAllowed: maySeePools, list: nodesView },
];

export const allowedSections = () => SECTIONS.filter((section) => section.isAllowed());

// With no name, the first that the caller may see.
export const sectionOf = (route) => (route.section ? SECTIONS.find(({ name }) => name === route.section) : allowedSections()[0]);
