import type { JSX } from 'preact'

/** The part of JSON Schema that the API's document uses. */
export interface Schema {
  $ref?: string
  type?: string | string[]
  description?: string
  enum?: unknown[]
  const?: unknown
  items?: Schema
  properties?: Record<string, Schema>
  required?: string[]
  additionalProperties?: Schema | boolean
  oneOf?: Schema[]
  anyOf?: Schema[]
  allOf?: Schema[]
}

function nameOf(reference: string): string {
  return reference.slice(reference.lastIndexOf('/') + 1)
}

function alternativesOf({ oneOf, anyOf, allOf }: Schema): Schema[] {
  return oneOf ?? anyOf ?? allOf ?? []
}

/** What a list or a map holds. */
function memberOf({ items, additionalProperties, properties }: Schema): Schema | undefined {
  const isMap = !properties && typeof additionalProperties === 'object'
  return items ?? (isMap ? additionalProperties : undefined)
}

/** A description, whose Markdown has only `code` in it. */
export function Prose({ text }: { text: string }): JSX.Element {
  const parts = text.split('`')
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>
}

/** A type in one line. Named types link to their own entries. */
export function Type({ schema }: { schema: Schema }): JSX.Element {
  if (schema.$ref) return <a href={`#type-${nameOf(schema.$ref)}`}>{nameOf(schema.$ref)}</a>
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const])
  if (values) return <>{values.map((value) => JSON.stringify(value)).join(' | ')}</>
  const member = memberOf(schema)
  if (member)
    return (
      <>
        {schema.items ? 'list' : 'map'} of <Type schema={member} />
      </>
    )
  const alternatives = alternativesOf(schema)
  if (alternatives.length === 0) return <>{[schema.type ?? 'any'].flat().join(' or ')}</>
  if (alternatives.every(({ properties }) => properties)) return <>one of these</>
  return (
    <>
      {alternatives.map((each, index) => [index > 0 && ' or ', <Type key={index} schema={each} />])}
    </>
  )
}

/** The fields of an object, however deep it lies in lists, maps and alternatives. */
export function Fields({ schema }: { schema: Schema }): JSX.Element {
  const member = memberOf(schema)
  if (member) return <Fields schema={member} />
  const { properties, required } = schema
  if (!properties)
    return (
      <>
        {alternativesOf(schema).map((each, index) => (
          <Fields key={index} schema={each} />
        ))}
      </>
    )
  return (
    <ul class="fields">
      {Object.entries(properties).map(([name, field]) => (
        <li key={name}>
          <code>{name}</code>
          <span class="muted">
            <Type schema={field} />
            {!required?.includes(name) && ', optional'}
          </span>
          {field.description && (
            <small>
              <Prose text={field.description} />
            </small>
          )}
          <Fields schema={field} />
        </li>
      ))}
    </ul>
  )
}
