import { createStudio } from "../src/studio/index.js";

export const { agent, app, gate } = createStudio();
