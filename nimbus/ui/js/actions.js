// Activate, deactivate, rebalance and kill: the buttons, and the dialog that confirms each.

import { path, post } from "./api.js";
import { create, h, render } from "./dom.js";
import { to } from "./links.js";
import { sentence } from "./parts.js";
import { token } from "./token.js";

const numberField = (label, name, props) =>
  h(
    "label.field",
    label,
    h("input", { type: "number", name, min: 1, step: 1, required: true, ...props }),
  );
const waitField = () =>
  numberField("Seconds to let open tuples finish", "wait", {
    min: 0,
    required: false,
    placeholder: "default",
  });
const wait = (form) => (form.get("wait") === "" ? {} : { wait_secs: Number(form.get("wait")) });
const ownComponents = (topology) => topology.components.filter((component) => !component.system);

const ACTIONS = {
  activate: { label: "Activate", effect: "Its spouts emit again." },
  deactivate: {
    label: "Deactivate",
    effect: "Its spouts pause. Its workers stay up, and tuples under way are finished.",
  },
  rebalance: {
    label: "Rebalance",
    effect: "Its spouts pause, and its tasks are then spread over the workers anew.",
    fields: (topology) => [
      numberField("Workers", "workers", { value: topology.worker_count || 1 }),
      h(
        "fieldset",
        h("legend", "Tasks"),
        ownComponents(topology).map(({ name, task_count }) =>
          numberField(name, `tasks:${name}`, { value: task_count, min: Math.min(1, task_count) }),
        ),
      ),
      waitField(),
    ],
    request(form, topology) {
      const asked = ownComponents(topology).map(({ name, task_count }) => [
        name,
        Number(form.get(`tasks:${name}`)),
        task_count,
      ]);
      const workers = Number(form.get("workers"));
      const parallelism = Object.fromEntries(asked.filter(([, tasks, before]) => tasks !== before));
      return { ...wait(form), parallelism, ...(workers !== topology.worker_count && { workers }) };
    },
  },
  kill: {
    label: "Kill",
    tone: "bad",
    effect:
      "Its spouts pause, and its workers then stop for good. To run it again, submit it again.",
    fields: waitField,
    request: wait,
    next: to.cluster(),
  },
};

/** `buttons` go in the page, and `dialog` beside it, where no refresh touches what is typed. */
export function actions(refresh) {
  const dialog = create(h("dialog", { "aria-labelledby": "question" }));
  dialog.onclose = () => dialog.open || render(dialog);

  function ask(verb, topology) {
    const { label, tone, effect, fields, request, next } = ACTIONS[verb];
    const draw = ({ failure, isBusy }) =>
      render(
        dialog,
        h(
          "form",
          { onsubmit },
          h("h2", { id: "question" }, `${label} ${topology.name}?`),
          h("p.quiet", effect),
          fields?.(topology),
          !token.get() &&
            h(
              "label.field.stacked",
              "Token",
              h("input", {
                type: "password",
                name: "token",
                required: true,
                autocomplete: "off",
                pattern: "\\s*[!-~]+\\s*",
              }),
              h(
                "small.quiet",
                h("code", "jstorm token"),
                " prints it, on the host of this nimbus.",
              ),
            ),
          failure && h("p", { role: "alert" }, sentence(failure)),
          h(
            "div.row",
            h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
            h("button.primary", { class: tone, disabled: isBusy }, label),
          ),
        ),
      );

    async function onsubmit(event) {
      event.preventDefault();
      const form = new FormData(event.target);
      const secret = token.get() ?? form.get("token").trim();
      draw({ isBusy: true });
      try {
        // By id, so that a dialog left open cannot act on a later topology of the same name.
        await post(
          path`topologies/${topology.id}/${verb}`,
          request?.(form, topology) ?? {},
          secret,
        );
      } catch (error) {
        if (error.status === 401) token.forget();
        return draw({ failure: error.message });
      }
      token.set(secret);
      dialog.close();
      if (next) location.hash = next;
      else refresh();
    }

    render(dialog);
    draw({});
    dialog.showModal();
  }

  function buttons(topology) {
    const isSettled = ["active", "inactive"].includes(topology.status);
    const verbs = [topology.status === "inactive" ? "activate" : "deactivate", "rebalance", "kill"];
    return h(
      "div.row",
      verbs.map((verb) =>
        h(
          "button",
          {
            class: ACTIONS[verb].tone,
            disabled: verb !== "kill" && !isSettled,
            onclick: () => ask(verb, topology),
          },
          ACTIONS[verb].label,
        ),
      ),
    );
  }

  return { dialog, buttons };
}
