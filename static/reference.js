// Swagger UI, in the site's theme.

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => root.classList.toggle("dark-mode", root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
system.addEventListener("change", followTheme);
document.addEventListener("themechange", followTheme);
followTheme();

const domNode = document.getElementById("reference");
// Without validatorUrl: null, it would send the schema's address to swagger.io.
SwaggerUIBundle({ domNode, url: domNode.dataset.schema, validatorUrl: null, deepLinking: true, defaultModelsExpandDepth: -1 });
