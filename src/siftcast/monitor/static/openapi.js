SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#openapi",
  validatorUrl: null,
  defaultModelsExpandDepth: 0,
  syntaxHighlight: false, // its numbers are dark red on black
});
