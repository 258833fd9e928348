import type { JSX } from 'preact'
import { toggleTheme, useTheme } from '../theme.ts'

export function Brand({ href }: { href: string }): JSX.Element {
  return (
    <a class="brand" href={href}>
      <img src="/assets/icon.svg" alt="" width="24" height="24" />
      Heddle
    </a>
  )
}

export function ThemeButton(): JSX.Element {
  const label = `Switch to the ${useTheme() === 'dark' ? 'light' : 'dark'} theme`
  return (
    <button type="button" class="quiet" aria-label={label} title={label} onClick={toggleTheme}>
      <i class="half-moon" />
    </button>
  )
}
