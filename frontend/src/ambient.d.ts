declare module "*.css";

// JSON source text access, which TypeScript's own library does not describe yet.
interface JSON {
  rawJSON?(source: string): unknown;
  isRawJSON?(value: unknown): boolean;
}
