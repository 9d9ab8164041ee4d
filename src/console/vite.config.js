import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the console also works behind a proxy that adds a path prefix.
  base: "./",
  build: {
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    // The first browsers with light-dark(), which the themes rest on.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    // The bundle holds a copy of React, whose licence must travel with it.
    license: { fileName: "licenses.md" },
  },
});
