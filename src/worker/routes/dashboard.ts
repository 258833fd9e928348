import * as main from 'page:main'
import * as reference from 'page:reference'
import { type Route, route } from '../route.ts'

/** Nothing comes from elsewhere, nothing inline runs, and no text can be made into markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ')

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="none" stroke-width="2.5" stroke-linecap="round">
<rect width="32" height="32" rx="8" fill="#4763e4"/><path d="M5 16h22" stroke="#8ff0ee"/>
<path d="M11 6v6.5m0 7V26M21 6v6.5m0 7V26" stroke="#fff"/><g stroke="#fff" stroke-width="2"><ellipse cx="11" cy="16" rx="2.6" ry="3.8"/><ellipse cx="21" cy="16" rx="2.6" ry="3.8"/></g></svg>`

function file(path: string, type: string, text: string): Route {
  const headers = {
    'Content-Type': `${type}; charset=utf-8`,
    'Content-Security-Policy': POLICY,
    'X-Content-Type-Options': 'nosniff',
    'Referrer-Policy': 'no-referrer',
    'Cache-Control': 'no-cache',
  }
  return route(
    {
      method: 'get',
      path,
      summary: 'A file of the dashboard',
      tag: 'Service',
      allow: 'anyone',
      hidden: true,
    },
    () => new Response(text, { headers }),
  )
}

function page(path: string, name: string, title: string, bundle: typeof main): Route[] {
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="/assets/icon.svg">
<link rel="stylesheet" href="/assets/${name}.css">
<script type="module" src="/assets/${name}.js"></script>
<noscript>This page needs JavaScript.</noscript>
`
  return [
    file(path, 'text/html', html),
    file(`/assets/${name}.js`, 'text/javascript', bundle.script),
    file(`/assets/${name}.css`, 'text/css', bundle.style),
  ]
}

export const DASHBOARD_ROUTES: Route[] = [
  ...page('/', 'main', 'Heddle', main),
  ...page('/docs', 'reference', 'API reference · Heddle', reference),
  file('/assets/icon.svg', 'image/svg+xml', ICON),
]
