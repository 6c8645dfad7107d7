for (const panel of document.querySelectorAll("[data-steps]")) {
  const steps = JSON.parse(panel.dataset.steps);
  const [caption, button, slider] = [".now", "button", "input"].map((part) => panel.querySelector(part));
  let timer;
  const show = () => {
    panel.style.setProperty("--shown", slider.value);
    caption.textContent = `step ${steps[slider.value]}`;
  };
  const advance = () => {
    slider.value = (slider.valueAsNumber + 1) % steps.length;
    show();
  };
  const play = (on) => {
    clearInterval(timer);
    timer = on ? setInterval(advance, Math.min(250, 6000 / steps.length)) : null;
    button.textContent = on ? "Pause" : "Play";
  };
  button.onclick = () => play(!timer);
  slider.oninput = () => (play(false), show());
  show();
  play(!matchMedia("(prefers-reduced-motion)").matches);
}
