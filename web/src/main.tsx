import { createRoot } from "react-dom/client";
import { Gate } from "./Gate";
import { fitToDevice } from "./state/device";
import "./styles/base.css";
import "./styles/layout.css";

fitToDevice();
// After an upgrade, the parts that an open page has not loaded yet are gone.
addEventListener("vite:preloadError", () => performance.now() > 60_000 && navigator.onLine && location.reload());

const root = document.getElementById("app");
if (root) createRoot(root).render(<Gate />);
