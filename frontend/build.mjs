// Bundles the page into the folder that is named on the command line.
import { copyFile, readdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = process.argv[2];
const { metafile } = await build({
  entryPoints: { page: "src/main.tsx" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  mainFields: ["browser", "module", "main"],
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) await copyFile(`src/${name}`, `${outdir}/${name}`);

// The wheel carries these packages' code, so it has to carry their licences.
const folders = Object.keys(metafile.inputs).flatMap(
  (input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const notices = [];
for (const folder of [...new Set(folders)].sort()) {
  const { name, version, license } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
  const file = (await readdir(folder)).find((each) => /^licen[cs]e/i.test(each));
  notices.push(`${name} ${version}\n\n${file ? await readFile(`${folder}/${file}`) : license}`);
}
await writeFile(`${outdir}/licenses.txt`, notices.join("\n\n"));
