import { createRoot } from "react-dom/client";
import { Gate } from "./Gate";
import { fitToDevice } from "./state/device";
import "./styles/base.css";
import "./styles/layout.css";

fitToDevice();

const root = document.getElementById("app");
if (root) createRoot(root).render(<Gate />);
