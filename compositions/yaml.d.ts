// Berth's bundler gives a YAML file as its text, for include().
declare module '*.yaml' {
  const text: string;
  export default text;
}

declare module '*.yml' {
  const text: string;
  export default text;
}
