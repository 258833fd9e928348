import { useEffect, useState } from 'preact/hooks'

const THEME_KEY = 'heddle.theme'
const systemIsDark = matchMedia('(prefers-color-scheme: dark)')
const changes = new EventTarget()

export type Theme = 'light' | 'dark'

function currentTheme(): Theme {
  const chosen = localStorage.getItem(THEME_KEY)
  if (chosen === 'light' || chosen === 'dark') return chosen
  return systemIsDark.matches ? 'dark' : 'light'
}

function applyTheme(): void {
  document.documentElement.style.colorScheme = currentTheme()
  changes.dispatchEvent(new Event('change'))
}

export function startTheme(): void {
  systemIsDark.addEventListener('change', applyTheme)
  applyTheme()
}

/** Choosing the system's theme goes back to following the system. */
export function toggleTheme(): void {
  const wantsDark = currentTheme() === 'light'
  if (wantsDark === systemIsDark.matches) localStorage.removeItem(THEME_KEY)
  else localStorage.setItem(THEME_KEY, wantsDark ? 'dark' : 'light')
  applyTheme()
}

/** For what is drawn on a canvas, and so must be drawn again when the theme changes. */
export function useTheme(): Theme {
  const [theme, setTheme] = useState(currentTheme)
  useEffect(() => {
    const update = (): void => setTheme(currentTheme())
    changes.addEventListener('change', update)
    return () => changes.removeEventListener('change', update)
  }, [])
  return theme
}

/** A colour of the style sheet, such as `used`, as a canvas takes it. */
export function colorOf(name: string, opacityPercent = 100): string {
  const probe = document.body.appendChild(document.createElement('i'))
  probe.style.color = `color-mix(in srgb, var(--${name}) ${opacityPercent}%, transparent)`
  const { color } = getComputedStyle(probe)
  probe.remove()
  return color
}
