/**
 * Copies some fields of many things, and gives them back by index. One flat list costs the garbage
 * collector far less than an object for each thing.
 */
export function copyFields<Thing, Field extends keyof Thing>(
  things: readonly Thing[],
  fields: readonly Field[],
): (index: number) => Pick<Thing, Field> {
  const width = fields.length
  const values = new Array<Thing[Field]>(things.length * width)
  things.forEach((thing, index) => {
    for (let at = 0; at < width; at++) values[index * width + at] = thing[fields[at] as Field]
  })
  return (index) => {
    const copy = {} as Pick<Thing, Field>
    for (let at = 0; at < width; at++) {
      copy[fields[at] as Field] = values[index * width + at] as Thing[Field]
    }
    return copy
  }
}
