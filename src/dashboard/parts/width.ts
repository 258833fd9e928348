import type { RefObject } from 'preact'
import { useLayoutEffect, useState } from 'preact/hooks'

/** An element's width in pixels, for what is drawn on a canvas. */
export function useWidth(element: RefObject<HTMLElement | null>): number {
  const [width, setWidth] = useState(0)
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) =>
      setWidth(Math.floor(entry?.contentRect.width ?? 0)),
    )
    if (element.current) observer.observe(element.current)
    return () => observer.disconnect()
  }, [])
  return width
}
