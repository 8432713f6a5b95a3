// Shows the figures of the chosen threshold. All of them are in the page: nothing is computed.
const slider = document.getElementById("threshold-slider");
const steps = JSON.parse(document.getElementById("threshold-steps").textContent);
const cursor = document.querySelector("#threshold .cursor_marks");

function show() {
  const step = steps[slider.valueAsNumber];
  for (const field of document.querySelectorAll("#threshold [data-field]")) {
    field.textContent = step[field.dataset.field];
  }
  slider.setAttribute("aria-valuetext", step.threshold);
  cursor.setAttribute("transform", `translate(${step.cursor},0)`);
}

slider.addEventListener("input", show);
slider.disabled = false;
show();
