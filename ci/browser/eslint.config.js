import js from "@eslint/js";

export default [
  js.configs.recommended,
  // TypeScript finds undefined names, and knows which the browser has.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
  {
    // These files become one script, and use one another's names.
    files: ["harness/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "A name from a trace must stay text.",
        })),
      ],
    },
  },
];
