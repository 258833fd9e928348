/** `page:NAME` is src/dashboard/NAME.tsx and the styles that it imports, bundled for the browser. */
declare module 'page:*' {
  export const script: string
  export const style: string
}

declare module '*.css'
