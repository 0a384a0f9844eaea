// Reports what Khronos's validator finds in each GLB file of the working folder.
const fs = require("fs");
const validator = require("gltf-validator");

(async () => {
  const report = {};
  for (const name of fs.readdirSync(".").filter((name) => name.endsWith(".glb"))) {
    report[name] = (await validator.validateBytes(new Uint8Array(fs.readFileSync(name)))).issues;
  }
  fs.writeFileSync("report.json", JSON.stringify(report));
})();
