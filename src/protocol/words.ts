/** `1 task`, `2,000 tasks`. */
export function counted(count: number, noun: string): string {
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${count === 1 ? '' : 's'}`
}

/** A queue's path as people write it, without `root.`. */
export function shortQueue(path: string): string {
  return path.replace(/^root\./, '')
}
